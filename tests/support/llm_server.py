"""A loopback server that answers as Anthropic, OpenAI and Ollama do, and misbehaves on request."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ctxlab.core.backends.llm import AnthropicLLM, OllamaLLM, OpenAILLM

PROVIDERS = ("anthropic", "openai", "ollama")


def items_in(prompt):
    """The JSON list that a judge's prompt ends with."""
    return json.loads(prompt[prompt.rindex("\n[\n") :])


def simple_judge(prompt):
    """Takes each sentence with a digit for a claim, and two that differ only in digits for a conflict."""
    answers = []
    for item in items_in(prompt):
        if "text" in item:
            sentences = [s.strip() for s in re.findall(r"[^.]+\.", item["text"]) if re.search(r"\d", s)]
            answers.append({"id": item["id"], "claims": [{"quote": s, "type": "fact"} for s in sentences]})
        else:
            a, b = item["earlier"]["text"], item["later"]["text"]
            clash = a != b and re.sub(r"\d", "", a) == re.sub(r"\d", "", b)
            answers.append({"id": item["id"], "conflict": clash, "confidence": 0.9, "summary": "A number changed."})
    return json.dumps(answers)


class LLMServer(ThreadingHTTPServer):
    """`answer(prompt)` gives each reply's text. If `act` is set, `act(body)` gives a tool's name and arguments instead.

    `faults` spoil the next requests, one each: an HTTP status, "hang", "html", "nonsense", "refusal", "cut",
    "empty", "error" or "small context".
    """

    daemon_threads = True

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer = answer
        self.act = None
        self.reads_all = False  # `answer` gets all the messages as JSON, not only the last one's text
        self.faults = []
        self.requests = []  # (headers, body)
        self.closing = threading.Event()

    def llm(self, provider, **options):
        if provider == "ollama":
            return OllamaLLM("test-model", base_url=self.url, **options)
        if provider == "openai":
            return OpenAILLM("test-model", base_url=f"{self.url}/v1", api_key="sk-test", **options)
        return AnthropicLLM("test-model", base_url=self.url, api_key="sk-test", **options)


@contextmanager
def llm_server(answer=simple_judge):
    with LLMServer(answer) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append((self.headers, body))
        fault = server.faults.pop(0) if server.faults else None
        if fault == "hang":
            server.closing.wait(30)
        elif fault == "html":
            self._send(200, "<html>Sign in to this network</html>", "text/html")
        elif isinstance(fault, int):
            self._send(fault, json.dumps({"type": "error", "error": {"type": "error", "message": "Bad key sk-test"}}))
        elif self.path == "/v1/responses":
            self._send(200, json.dumps(_response(*server.act(body))))
        elif server.act and fault not in ("empty", "error"):
            shape = {"/v1/messages": _anthropic_call, "/v1/chat/completions": _openai_call}[self.path]
            self._send(
                200, json.dumps({"id": "reply", "model": body["model"], **shape(body, *server.act(body), fault)})
            )
        else:
            spoilt = {"nonsense": "Purple monkey [dishwasher", "empty": "", "error": "The upstream failed."}
            prompt = json.dumps(body["messages"]) if server.reads_all else body["messages"][-1]["content"]
            text = spoilt[fault] if fault in spoilt else server.answer(prompt)
            shape = {"/v1/messages": _anthropic, "/v1/chat/completions": _openai}[self.path]
            self._send(200, json.dumps({"id": "reply", "model": body["model"], **shape(text, fault)}))

    def _send(self, status, text, kind="application/json"):
        data = text.encode()
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Type": kind, "Content-Length": len(data), "retry-after-ms": 1}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *args):
        pass


def _anthropic(text, fault):
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "text", "text": text}],
        "stop_reason": {"refusal": "refusal", "cut": "max_tokens"}.get(fault, "end_turn"),
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def _openai(text, fault):
    message = {"content": None, "refusal": "No."} if fault == "refusal" else {"content": text}
    choice = {
        "index": 0,
        "message": {"role": "assistant", **message},
        "finish_reason": {"cut": "length", "error": "error"}.get(fault, "stop"),
    }
    usage = {"usage": {"prompt_tokens": 4096}} if fault == "small context" else {}
    return {"object": "chat.completion", "created": 0, "choices": [choice]} | usage


def _anthropic_call(body, name, arguments, fault):
    usage = {"input_tokens": len(json.dumps(body)) // 4, "output_tokens": 20}
    use = {"type": "tool_use", "id": "toolu_1", "name": name, "input": arguments}
    return {**_anthropic("", fault), "content": [use], "usage": usage}


def _openai_call(body, name, arguments, fault):
    reply = _openai(None, fault)
    function = {"name": name, "arguments": json.dumps(arguments)}
    reply["choices"][0]["message"]["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
    return {"usage": {"prompt_tokens": len(json.dumps(body)) // 4, "completion_tokens": 20}, **reply}


def _response(name, arguments):
    use = {"type": "function_call", "call_id": "call_1", "name": name, "arguments": json.dumps(arguments)}
    return {"status": "completed", "output": [{"type": "reasoning", "id": "rs_1", "summary": []}, use]}
