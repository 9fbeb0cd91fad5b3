"""What every LLM offers."""

from __future__ import annotations

import logging
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Protocol, TypeVar

from cachetools import LRUCache, cached

from ctxlab.core.backends.llm.consent import Consent
from ctxlab.core.backends.models import encodable
from ctxlab.core.errors import CancelledError, ModelUnavailableError

T = TypeVar("T")
log = logging.getLogger("ctxlab.llm")

MAX_INSTANCES = 32  # of users' own LLMs; one that was forgotten is only asked again


class LLM(Protocol):
    """Anything that answers a prompt, with None for a failure."""

    def generate(self, prompt: str, /) -> str | None: ...


class ProviderLLM(ABC):
    """An LLM that can say where text goes and why a call failed."""

    provider: ClassVar[str]
    consent: Consent | None = None  # set where the user can withdraw it while requests are under way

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
        answer = self._with_consent(lambda: self._send(encodable(prompt)))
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

    def withdraw_consent(self) -> None:
        """Send nothing more, and stop waiting for the requests under way."""
        if self.consent:
            self.consent.withdraw()

    def _with_consent(self, send: Callable[[], T]) -> T:
        return self.consent.run(send) if self.consent else send()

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
        name = f"{llm.provider}:{llm.model} through {llm.destination}"
        if type(llm).__module__.startswith(f"{__package__}."):
            return name
    else:
        name = f"{type(llm).__module__}.{type(llm).__qualname__}:{getattr(llm, 'model', '')}"
    return f"{name} #{_instance(llm)[0]}"  # nothing tells us that two of the user's own objects answer alike


@cached(LRUCache(MAX_INSTANCES), key=id, lock=threading.Lock())
def _instance(llm: LLM) -> tuple[str, LLM]:
    """A name for this very object. The entry holds the object, so that no other can take its id meanwhile."""
    return os.urandom(6).hex(), llm
