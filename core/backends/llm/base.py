"""What every LLM offers."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from typing import ClassVar, Protocol

from ctxlab.core.backends.models import encodable
from ctxlab.core.errors import CancelledError, ModelUnavailableError

log = logging.getLogger("ctxlab.llm")


class LLM(Protocol):
    """Anything that answers a prompt, with None for a failure."""

    def generate(self, prompt: str, /) -> str | None: ...


class ProviderLLM(ABC):
    """An LLM that can say where text goes and why a call failed."""

    provider: ClassVar[str]

    def __init__(self, model: str, timeout: float, retries: int) -> None:
        self.model = model
        self.timeout = timeout
        self.retries = retries

    def __repr__(self) -> str:
        return f"{type(self).__name__}(model={self.model!r})"

    @property
    @abstractmethod
    def destination(self) -> str:
        """Where a prompt is sent, in words. Never holds a key."""

    @abstractmethod
    def _send(self, prompt: str) -> str: ...

    def complete(self, prompt: str) -> str:
        """The whole answer. Raises `ModelUnavailableError` with the cause if there is none."""
        answer = self._send(encodable(prompt))
        if not answer.strip():
            raise self._failure("its answer was empty")
        return answer

    def generate(self, prompt: str) -> str | None:
        """The whole answer, or None after logging why there is none."""
        try:
            return self.complete(prompt)
        except ModelUnavailableError as error:
            log.warning("%s", error)
            return None

    def _failure(self, cause: str) -> ModelUnavailableError:
        return ModelUnavailableError(f"No answer from {self.model} through {self.destination}: {cause}.")


def ask(llm: LLM, prompt: str) -> str:
    """The answer of any LLM. Raises `ModelUnavailableError` with the cause if there is none."""
    # A subclass that overrides generate() expects it to be called.
    if isinstance(llm, ProviderLLM) and getattr(llm.generate, "__func__", None) is ProviderLLM.generate:
        return llm.complete(prompt)
    try:
        answer = llm.generate(prompt)
    except CancelledError:
        raise
    except Exception as error:  # the user's own class may raise anything
        raise ModelUnavailableError(f"{type(llm).__name__} raised {type(error).__name__}: {error}") from error
    if not isinstance(answer, str) or not answer.strip():
        raise ModelUnavailableError(f"{type(llm).__name__} gave no answer.")
    return answer


def llm_name(llm: LLM) -> str:
    """What caches and stored analyses call this LLM."""
    if isinstance(llm, ProviderLLM):
        return f"{llm.provider}:{llm.model} through {llm.destination}"
    return f"{type(llm).__module__}.{type(llm).__qualname__}:{getattr(llm, 'model', '')}"
