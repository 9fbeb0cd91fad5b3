"""LLMs behind the Anthropic and OpenAI SDKs, which retry with back-off and respect Retry-After."""

from __future__ import annotations

import json
import os
import re
from abc import abstractmethod
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from ctxlab.core.backends.llm.base import ProviderLLM
from ctxlab.core.backends.models import encodable
from ctxlab.core.errors import CancelledError, ModelUnavailableError
from ctxlab.core.model import ToolCall, Usage
from ctxlab.core.text.tokens import text_tokens

MAX_TOKENS = 4096  # Anthropic requires a limit; a batch of verdicts or a summary needs far fewer
STEP_SECONDS = 600.0  # a whole history is slow to read, and a request that times out may be billed all the same
OLLAMA_PORT = 11434
SMALLEST_CONTEXT = 2048  # tokens; Ollama's defaults have all been this, doubled some number of times
CONTEXT_SLACK = 4  # tokens by which a prompt that was cut to fit may differ from the context's size
LEAST_SHARE_READ = 0.6  # of our estimate at four characters a token; even plain English takes a token for five or six
_REFUSED = "it refused"
_CUT_SHORT = "its answer was cut short"
_FINISH_FLAWS = {"content_filter": _REFUSED, "length": _CUT_SHORT, "error": "it ended with an error"}
_GPT_VERSION = re.compile(r"gpt-(\d)(?:\.(\d+))?(?!\d)")
RESPONSES_FROM = (5, 6)  # from this GPT on, Chat Completions refuses tools while the model reasons
_ERROR_CAUSES = {"APITimeoutError": "it timed out", "APIConnectionError": "it could not be reached"}
_STATUS_CAUSES = {
    400: "the request was refused, as too long or as not suited to the model",
    401: "the key was not accepted",
    403: "the key may not use this model",
    404: "the model or the address was not found",
    429: "the rate limit or quota was reached",
}


class Step(Struct, frozen=True):
    """A model's reply to a whole history."""

    text: str
    calls: tuple[ToolCall, ...]
    usage: Usage | None
    flaw: str | None  # why it is no whole answer


class SdkLLM(ProviderLLM):
    wire: str  # whose form its requests have
    _title: str
    _default_url: str
    _variable: str  # the prefix of its environment variables

    def __init__(
        self,
        model: str,
        timeout: float = 60.0,
        *,
        retries: int = 2,
        base_url: str | None = None,
        api_key: str | None = None,
        client: Any = None,
    ) -> None:
        super().__init__(model, timeout, retries)
        given = getattr(client, "base_url", None) or base_url
        self._url = str(given or os.environ.get(f"{self._variable}_BASE_URL") or self._default_url)
        self._api_key = api_key
        self._client = client

    @property
    def destination(self) -> str:
        host = _host(self._url)
        if host == _host(self._default_url):
            return f"{self._title} at {host}"
        return f"the {self._title}-compatible server at {host}"

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    def _step(self, request: dict[str, Any]) -> Step: ...

    def next_step(self, request: dict[str, Any]) -> Step:
        """`request` has the messages, and any tools and system prompt. Raises `ModelUnavailableError` on a failure."""
        body = json.loads(encodable(json.dumps(request, ensure_ascii=False)))
        return self._with_consent(lambda: self._ask({**body, "timeout": max(self.timeout, STEP_SECONDS)}))

    def withdraw_consent(self) -> None:
        super().withdraw_consent()
        if self._client is not None:
            self._client.close()  # or the SDK would go on retrying a request that failed

    def _send(self, prompt: str) -> str:
        step = self._ask({"messages": [{"role": "user", "content": prompt}]})
        if step.flaw:
            raise self._failure(step.flaw)
        return step.text

    def _ask(self, request: dict[str, Any]) -> Step:
        try:
            if self._client is None:
                self._client = self._connect()
            if self.consent:  # importing an SDK takes a second, in which the user may have withdrawn it
                self.consent.check()
            step = self._step(request)
        except (ModelUnavailableError, CancelledError):
            raise
        except Exception as error:  # a server that sends nonsense makes an SDK fail in many ways
            raise self._failure(_cause(error)) from error
        return step if step.flaw or step.calls or step.text.strip() else replace(step, flaw="its answer was empty")

    def _options(self) -> dict[str, Any]:
        return {"base_url": self._url, "timeout": self.timeout, "max_retries": self.retries}


class AnthropicLLM(SdkLLM):
    """Claude through the Anthropic API. The key is `api_key` or ANTHROPIC_API_KEY; or pass a sync `client`."""

    provider = wire = "anthropic"
    _title, _default_url, _variable = "Anthropic", "https://api.anthropic.com", "ANTHROPIC"

    def __init__(self, model: str = "claude-haiku-4-5-20251001", timeout: float = 60.0, **options: Any) -> None:
        super().__init__(model, timeout, **options)

    def _connect(self) -> Any:
        if not (self._api_key or os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN")):
            raise self._failure("ANTHROPIC_API_KEY is not set")
        import anthropic

        return anthropic.Anthropic(api_key=self._api_key, **self._options())

    def _step(self, request: dict[str, Any]) -> Step:
        reply = self._client.messages.create(model=self.model, **request, max_tokens=MAX_TOKENS)
        text = "".join(block.text for block in reply.content if block.type == "text")
        uses = [block for block in reply.content if block.type == "tool_use"]
        calls = tuple(ToolCall(use.id, use.name, json.dumps(use.input, ensure_ascii=False)) for use in uses)
        usage = getattr(reply, "usage", None)
        flaw = {"refusal": _REFUSED, "max_tokens": _CUT_SHORT}.get(getattr(reply, "stop_reason", ""))
        return Step(text, calls, _usage(usage, "input_tokens", "output_tokens"), flaw)


class OpenAILLM(SdkLLM):
    """A model at OpenAI, or at a compatible server named by `base_url` or OPENAI_BASE_URL."""

    provider = "openai"
    _limit = "max_completion_tokens"
    _title, _default_url, _variable = "OpenAI", "https://api.openai.com/v1", "OPENAI"

    def __init__(self, model: str = "gpt-4o-mini", timeout: float = 60.0, **options: Any) -> None:
        super().__init__(model, timeout, **options)
        version = _GPT_VERSION.match(model)
        is_new = version and (int(version[1]), int(version[2] or 0)) >= RESPONSES_FROM
        self.wire = "responses" if is_new else "openai"

    def _connect(self) -> Any:
        key = self._api_key or os.environ.get("OPENAI_API_KEY")
        if not key and _host(self._url) == _host(OpenAILLM._default_url):
            raise self._failure("OPENAI_API_KEY is not set")
        import openai

        # Local servers need no key, but the SDK does.
        return openai.OpenAI(api_key=key or "none", **self._options())

    def next_step(self, request: dict[str, Any]) -> Step:
        return super().next_step({**request, "max_output_tokens" if "input" in request else self._limit: MAX_TOKENS})

    def _step(self, request: dict[str, Any]) -> Step:
        return self._respond(request) if "input" in request else self._chat(request)

    def _respond(self, request: dict[str, Any]) -> Step:
        response = self._client.responses.create(model=self.model, store=False, **request)
        uses = [item for item in response.output if item.type == "function_call"]
        blocks = [block for item in response.output if item.type == "message" for block in item.content]
        flaw = {"incomplete": _CUT_SHORT, "failed": _FINISH_FLAWS["error"]}.get(response.status)
        return Step(
            response.output_text,
            tuple(ToolCall(use.call_id, use.name, use.arguments) for use in uses),
            _usage(response.usage, "input_tokens", "output_tokens"),
            _REFUSED if any(block.type == "refusal" for block in blocks) else flaw,
        )

    def _chat(self, request: dict[str, Any]) -> Step:
        completion = self._client.chat.completions.create(model=self.model, **request)
        usage = _usage(getattr(completion, "usage", None), "prompt_tokens", "completion_tokens")
        prompt = " ".join(text for message in request["messages"] if isinstance(text := message.get("content"), str))
        self._check_read(prompt, usage.prompt if usage else None)
        choice = completion.choices[0]
        flaw = _REFUSED if getattr(choice.message, "refusal", None) else _FINISH_FLAWS.get(choice.finish_reason)
        uses = getattr(choice.message, "tool_calls", None) or ()
        calls = tuple(ToolCall(use.id or "", use.function.name, str(use.function.arguments)) for use in uses)
        return Step(str(choice.message.content or ""), calls, usage, flaw)

    def _check_read(self, prompt: str, tokens_read: int | None) -> None:
        """OpenAI refuses a prompt that is too long, so an answer shows that all was read."""


class OllamaLLM(OpenAILLM):
    """A model served by Ollama, at `base_url`, OLLAMA_HOST or this machine."""

    provider = "ollama"
    _limit = "max_tokens"

    def __init__(
        self, model: str = "gemma3:27b", timeout: float = 120.0, *, retries: int = 2, base_url: str | None = None
    ) -> None:
        url = (base_url or os.environ.get("OLLAMA_HOST") or "localhost").rstrip("/").removesuffix("/v1")
        if "://" not in url:
            url = f"http://{url}" if url.rpartition(":")[2].isdigit() else f"http://{url}:{OLLAMA_PORT}"
        # A key of its own, so that the SDK does not send OPENAI_API_KEY there.
        super().__init__(model, timeout, retries=retries, base_url=f"{url}/v1", api_key="ollama")

    @property
    def destination(self) -> str:
        return f"Ollama at {_host(self._url)}"

    def _check_read(self, prompt: str, tokens_read: int | None) -> None:
        """Ollama cuts a prompt to its context without a word, and this API cannot ask for a larger one."""
        sent = text_tokens(" ".join(prompt.split()))
        if not tokens_read or tokens_read < SMALLEST_CONTEXT // 2:  # a cut leaves at least half the context
            return
        filled = any(abs(tokens_read - (SMALLEST_CONTEXT << doubled)) <= CONTEXT_SLACK for doubled in range(10))
        if filled or tokens_read < sent * LEAST_SHARE_READ:
            raise self._failure(
                f"it read only {tokens_read:,} tokens of a prompt of about {sent:,}. "
                "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH"
            )


def _usage(usage: Any, prompt: str, output: str) -> Usage | None:
    """Compatible servers leave out some or all of it."""
    read = getattr(usage, prompt, None)
    return Usage(int(read), int(getattr(usage, output, None) or 0)) if read else None


def _host(url: str) -> str:
    """The host and port, without any password or token that the address holds."""
    return urlsplit(url).netloc.rpartition("@")[2]


def _cause(error: Exception) -> str:
    """Why a call failed. A server's own words are left out, since some repeat the key."""
    if status := getattr(error, "status_code", None):
        return f"{_STATUS_CAUSES.get(status, 'the request failed')} (HTTP {status})"
    name = type(error).__name__
    return _ERROR_CAUSES.get(name, f"its reply could not be read ({name})")
