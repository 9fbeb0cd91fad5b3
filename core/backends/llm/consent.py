"""A user's permission to send text to an LLM, which they can withdraw at any moment."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeVar

from ctxlab.core.errors import CancelledError

T = TypeVar("T")


class Consent:
    """Guards each request of one LLM.

    Args:
        still_given: Asked before each request, since another process may have withdrawn the consent.
    """

    def __init__(self, still_given: Callable[[], bool]) -> None:
        self._still_given = still_given
        self._withdrawn: Future[Any] = Future()

    def withdraw(self) -> None:
        self._withdrawn.set_result(None)

    def check(self) -> None:
        if self._withdrawn.done() or not self._still_given():
            raise CancelledError("The use of the LLM was stopped in Settings.")

    def run(self, send: Callable[[], T]) -> T:
        """The result of `send`. It runs in its own thread, so that a withdrawal frees the caller of a hanging call."""

        def work() -> None:
            try:
                answer.set_result(send())
            except Exception as error:
                answer.set_exception(error)

        self.check()
        answer: Future[T] = Future()
        threading.Thread(target=work, name="ctxlab-request", daemon=True).start()
        wait([answer, self._withdrawn], return_when=FIRST_COMPLETED)
        self.check()
        return answer.result()
