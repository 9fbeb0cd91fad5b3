"""A loopback server that answers as Anthropic, OpenAI and Gemini do, whole or streamed, for their real SDKs."""

import json
import threading
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    text: str = ""
    tool: tuple[str, dict] | None = None  # name and arguments
    status: int = 200
    breaks_after: int | None = None  # a stream sends this many events, then an error

    @property
    def words(self):
        first, *rest = self.text.split(" ")
        return [first, *(" " + word for word in rest)] if self.text else []

    @property
    def argument_halves(self):
        text = json.dumps(self.tool[1])
        return [text[: len(text) // 2], text[len(text) // 2 :]]


def anthropic_answer(reply, number, model):
    usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "cache_creation_input_tokens": 0, "output_tokens": 7}
    whole = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    events = [{"type": "message_start", "message": {**whole, "content": [], "usage": {**usage, "output_tokens": 1}}}]

    def add(block, empty, deltas):
        index = len(whole["content"])
        whole["content"].append(block)
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events.extend({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        events.append({"type": "content_block_stop", "index": index})

    if reply.text:
        add(
            {"type": "text", "text": reply.text}, {"text": ""}, [{"type": "text_delta", "text": w} for w in reply.words]
        )
    if reply.tool:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": reply.tool[0], "input": reply.tool[1]}
        add(block, {"input": {}}, [{"type": "input_json_delta", "partial_json": h} for h in reply.argument_halves])
    stop = {"stop_reason": "tool_use" if reply.tool else "end_turn", "stop_sequence": None}
    events += [{"type": "message_delta", "delta": stop, "usage": {"output_tokens": 7}}, {"type": "message_stop"}]
    return whole | stop | {"usage": usage}, events


def chat_answer(reply, number, model):
    usage = {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107}
    usage["prompt_tokens_details"] = {"cached_tokens": 40}
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": model}
    message = {"role": "assistant", "content": reply.text or None, "refusal": None}
    deltas = [{"role": "assistant"}, *({"content": word} for word in reply.words)]
    if reply.tool:
        call = {"id": f"call_{number}", "type": "function"}
        message["tool_calls"] = [call | {"function": {"name": reply.tool[0], "arguments": json.dumps(reply.tool[1])}}]
        deltas.append({"tool_calls": [call | {"index": 0, "function": {"name": reply.tool[0], "arguments": ""}}]})
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": h}}]} for h in reply.argument_halves]
    finish = {"index": 0, "finish_reason": "tool_calls" if reply.tool else "stop"}
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    events += [chunk | {"choices": [finish | {"delta": {}}]}, chunk | {"choices": [], "usage": usage}]
    return head | {"object": "chat.completion", "choices": [finish | {"message": message}], "usage": usage}, events


def responses_answer(reply, number, model):
    head = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": model, "tools": []}
    events = [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
    output = []

    def add(item, empty, steps):
        place = {"output_index": len(output), "item_id": item["id"]}
        output.append(item)
        events.append({"type": "response.output_item.added", "item": item | empty, **place})
        events.extend(step | place for step in steps)
        events.append({"type": "response.output_item.done", "item": item, **place})

    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        steps = [{"type": "response.content_part.added", "part": part | {"text": ""}}]
        steps += [{"type": "response.output_text.delta", "delta": word, "logprobs": []} for word in reply.words]
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed", "content": [part]}
        add(item, {"content": []}, [step | {"content_index": 0} for step in steps])
    if reply.tool:
        item = {"type": "function_call", "id": f"fc_{number}", "call_id": f"call_{number}", "name": reply.tool[0]}
        steps = [{"type": "response.function_call_arguments.delta", "delta": half} for half in reply.argument_halves]
        add(item | {"arguments": json.dumps(reply.tool[1]), "status": "completed"}, {"arguments": ""}, steps)
    usage = {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 40}, "output_tokens": 7}
    usage["total_tokens"] = 107
    whole = head | {"status": "completed", "output": output, "usage": usage}
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": index} for index, event in enumerate(events)]


def gemini_answer(reply, number, model):
    calls = []
    if reply.tool:
        calls = [{"functionCall": {"name": reply.tool[0], "args": reply.tool[1]}, "thoughtSignature": "c2ln_-8="}]
    usage = {"promptTokenCount": 100, "cachedContentTokenCount": 40, "candidatesTokenCount": 7}

    def answer(parts, last):
        candidate = {"content": {"role": "model", "parts": parts}} | ({"finishReason": "STOP"} if last else {})
        return {"candidates": [candidate], "modelVersion": model} | ({"usageMetadata": usage} if last else {})

    pieces = [*({"text": word} for word in reply.words), *calls]
    whole = answer(([{"text": reply.text}] if reply.text else []) + calls, True)
    return whole, [answer([piece], piece is pieces[-1]) for piece in pieces]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.answer(json.loads(self.rfile.read(int(self.headers["content-length"]))))

    def answer(self, body):
        reply, number = self.server.take(body)
        error = {"type": "error", "error": {"type": "api_error", "message": "scripted failure", "code": reply.status}}
        if reply.status != 200:
            return self.send(reply.status, "application/json", json.dumps(error))
        path = self.path.partition("?")[0]
        routes = {"messages": anthropic_answer, "completions": chat_answer, "responses": responses_answer}
        last = path.rpartition("/")[2]
        whole, events = routes.get(last, gemini_answer)(reply, number, body.get("model") or last.partition(":")[0])
        if not body.get("stream") and "streamGenerateContent" not in path:
            return self.send(200, "application/json", json.dumps(whole))
        if reply.breaks_after is not None:
            events = [*events[: reply.breaks_after], error if last in routes else {"error": error["error"]}]
        lines = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events]
        return self.send(200, "text/event-stream", "".join(lines) + ("data: [DONE]\n\n" * (last == "completions")))

    def send(self, status, content_type, text):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


class Clients:
    """The real SDKs' clients, for whatever is at `self.url`."""

    def anthropic(self, asynchronous=False):
        import anthropic

        kind = anthropic.AsyncAnthropic if asynchronous else anthropic.Anthropic
        return kind(base_url=self.url, api_key="test", max_retries=0)

    def openai(self, asynchronous=False):
        import openai

        kind = openai.AsyncOpenAI if asynchronous else openai.OpenAI
        return kind(base_url=f"{self.url}/v1", api_key="test", max_retries=0)

    def gemini(self):
        from google import genai

        return genai.Client(api_key="test", http_options={"base_url": self.url})


class ProviderServer(ThreadingHTTPServer, Clients):
    """Use in a `with` block. It gives the replies queued by `say`, then numbered ones, and keeps the `requests`."""

    def __init__(self, handler=Handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self._replies = deque()
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def say(self, *replies):
        self._replies.extend(Reply(reply) if isinstance(reply, str) else reply for reply in replies)

    def take(self, body):
        with self._lock:
            self.requests.append(body)
            number = len(self.requests)
            return (self._replies.popleft() if self._replies else Reply(f"This is reply {number}.")), number

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""
