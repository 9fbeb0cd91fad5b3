"""LLMs behind the Anthropic and OpenAI SDKs, which retry with back-off and respect Retry-After."""

from __future__ import annotations

import os
from abc import abstractmethod
from typing import Any
from urllib.parse import urlsplit

from ctxlab.core.backends.llm.base import ProviderLLM
from ctxlab.core.errors import ModelUnavailableError
from ctxlab.core.text.tokens import text_tokens

MAX_TOKENS = 4096  # Anthropic requires a limit; a batch of verdicts or a summary needs far fewer
OLLAMA_PORT = 11434
SMALLEST_CONTEXT = 2048  # tokens; Ollama's defaults have all been this, doubled some number of times
CONTEXT_SLACK = 4  # tokens by which a prompt that was cut to fit may differ from the context's size
LEAST_SHARE_READ = 0.6  # of our estimate at four characters a token; even plain English takes a token for five or six
_REFUSED = "it refused"
_CUT_SHORT = "its answer was cut short"
_ERROR_CAUSES = {"APITimeoutError": "it timed out", "APIConnectionError": "it could not be reached"}
_STATUS_CAUSES = {
    401: "the key was not accepted",
    403: "the key may not use this model",
    404: "the model or the address was not found",
    429: "the rate limit or quota was reached",
}


class _SdkLLM(ProviderLLM):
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
    def _request(self, messages: list[dict[str, str]]) -> str: ...

    def _send(self, prompt: str) -> str:
        try:
            if self._client is None:
                self._client = self._connect()
            return self._request([{"role": "user", "content": prompt}])
        except ModelUnavailableError:
            raise
        except Exception as error:  # a server that sends nonsense makes an SDK fail in many ways
            raise self._failure(_cause(error)) from error

    def _options(self) -> dict[str, Any]:
        return {"base_url": self._url, "timeout": self.timeout, "max_retries": self.retries}


class AnthropicLLM(_SdkLLM):
    """Claude through the Anthropic API. The key is `api_key` or ANTHROPIC_API_KEY; or pass a sync `client`."""

    provider = "anthropic"
    _title, _default_url, _variable = "Anthropic", "https://api.anthropic.com", "ANTHROPIC"

    def __init__(self, model: str = "claude-haiku-4-5-20251001", timeout: float = 60.0, **options: Any) -> None:
        super().__init__(model, timeout, **options)

    def _connect(self) -> Any:
        if not (self._api_key or os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN")):
            raise self._failure("ANTHROPIC_API_KEY is not set")
        import anthropic

        return anthropic.Anthropic(api_key=self._api_key, **self._options())

    def _request(self, messages: list[dict[str, str]]) -> str:
        reply = self._client.messages.create(model=self.model, max_tokens=MAX_TOKENS, messages=messages)
        stop = getattr(reply, "stop_reason", None)
        if stop in ("refusal", "max_tokens"):
            raise self._failure(_REFUSED if stop == "refusal" else _CUT_SHORT)
        return "".join(block.text for block in reply.content if block.type == "text")


class OpenAILLM(_SdkLLM):
    """A model at OpenAI, or at a compatible server named by `base_url` or OPENAI_BASE_URL."""

    provider = "openai"
    _title, _default_url, _variable = "OpenAI", "https://api.openai.com/v1", "OPENAI"

    def __init__(self, model: str = "gpt-4o-mini", timeout: float = 60.0, **options: Any) -> None:
        super().__init__(model, timeout, **options)

    def _connect(self) -> Any:
        key = self._api_key or os.environ.get("OPENAI_API_KEY")
        if not key and _host(self._url) == _host(OpenAILLM._default_url):
            raise self._failure("OPENAI_API_KEY is not set")
        import openai

        # Local servers need no key, but the SDK does.
        return openai.OpenAI(api_key=key or "none", **self._options())

    def _request(self, messages: list[dict[str, str]]) -> str:
        completion = self._client.chat.completions.create(model=self.model, messages=messages)
        self._check_read(messages[0]["content"], getattr(getattr(completion, "usage", None), "prompt_tokens", None))
        choice = completion.choices[0]
        if getattr(choice.message, "refusal", None) or choice.finish_reason == "content_filter":
            raise self._failure(_REFUSED)
        if choice.finish_reason == "length":
            raise self._failure(_CUT_SHORT)
        return str(choice.message.content or "")

    def _check_read(self, prompt: str, tokens_read: int | None) -> None:
        """OpenAI refuses a prompt that is too long, so an answer shows that all was read."""


class OllamaLLM(OpenAILLM):
    """A model served by Ollama, at `base_url`, OLLAMA_HOST or this machine."""

    provider = "ollama"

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


def _host(url: str) -> str:
    """The host and port, without any password or token that the address holds."""
    return urlsplit(url).netloc.rpartition("@")[2]


def _cause(error: Exception) -> str:
    """Why a call failed. A server's own words are left out, since some repeat the key."""
    if status := getattr(error, "status_code", None):
        return f"{_STATUS_CAUSES.get(status, 'the request failed')} (HTTP {status})"
    name = type(error).__name__
    return _ERROR_CAUSES.get(name, f"its reply could not be read ({name})")
