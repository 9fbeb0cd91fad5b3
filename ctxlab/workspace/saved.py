"""Saved plans, questions and comparisons. They are stored as JSON, so fields are only ever added, with defaults."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

import msgspec

from ctxlab.core.editor.hand_plan import HandPlan
from ctxlab.core.errors import SpecError, StoreError
from ctxlab.core.replay.comparison import Comparison
from ctxlab.core.replay.questions import Question
from ctxlab.storage.documents import COMPARISON, COMPARISON_NAME
from ctxlab.storage.store import Store

T = TypeVar("T")


def decode(value: Any, type: type[T], what: str) -> T:
    try:
        return msgspec.convert(value, type)
    except msgspec.ValidationError as error:
        raise StoreError(f"The stored {what} cannot be read: {error}") from error


class SavedWork:
    def __init__(self, store: Store) -> None:
        self._store = store

    def draft(self, session_id: str) -> HandPlan | None:
        """The plan that was being worked on. It is saved at every change, so a restart loses nothing."""
        doc = self._store.get_doc("draft", "plan", session_id)
        return None if doc is None else decode(doc, HandPlan, "plan")

    def change_draft(
        self, session_id: str, make: Callable[[HandPlan], HandPlan], first: HandPlan
    ) -> tuple[HandPlan, HandPlan]:
        """Change the draft as the store has it now, or else `first`. Returns it before and after."""
        before = after = first

        def change(doc: Any) -> HandPlan:
            nonlocal before, after
            before = first if doc is None else decode(doc, HandPlan, "plan")
            after = make(before)
            return after

        self._store.change_doc("draft", "plan", change, session_id)
        return before, after

    def plans(self, session_id: str) -> dict[str, HandPlan]:
        return {
            name: decode(doc, HandPlan, f"plan {name!r}") for name, doc in self._store.docs("plan", session_id).items()
        }

    def save_plan(self, session_id: str, name: str, plan: HandPlan, replace: bool = False) -> None:
        self._store.put_named("plan", _name(name), plan, session_id, replace)

    def delete_plan(self, session_id: str, name: str) -> list[int]:
        """Move it to the trash, and return its key there."""
        return self._store.trash.put_doc("plan", name, session_id)

    def questions(self, session_id: str) -> list[Question]:
        """The user's questions about this session. Every comparison of it puts them to its strategies."""
        return decode(self._store.get_doc("questions", "all", session_id) or [], list[Question], "questions")

    def add_questions(self, session_id: str, questions: Sequence[Question]) -> None:
        self._change_questions(session_id, lambda old: list(dict.fromkeys([*old, *questions])))

    def remove_questions(self, places: Collection[tuple[str, int]]) -> None:
        """Each place is a session's id and a position among its questions."""
        for session_id in {id for id, _ in places}:

            def rest(old: list[Question], id: str = session_id) -> list[Question]:
                return [question for at, question in enumerate(old) if (id, at) not in places]

            self._change_questions(session_id, rest)

    def _change_questions(self, session_id: str, make: Callable[[list[Question]], list[Question]]) -> None:
        self._store.change_doc(
            "questions", "all", lambda doc: make(decode(doc or [], list[Question], "questions")), session_id
        )

    def comparison_names(self) -> list[str]:
        return list(self._store.docs(COMPARISON_NAME))

    def comparison(self, name: str) -> Comparison:
        doc = self._store.get_doc(COMPARISON, name)
        if doc is None:
            raise StoreError(f"No comparison is saved as {name!r}.")
        return decode(doc, Comparison, f"comparison {name!r}")

    def save_comparison(self, name: str, comparison: Comparison, replace: bool = False) -> None:
        """Save the figures as they are now. They stay the same if the sessions grow or are deleted."""
        self._store.put_named(COMPARISON, _name(name), comparison, replace=replace)

    def delete_comparison(self, name: str) -> list[int]:
        """Move it to the trash, and return its key there."""
        return self._store.trash.put_doc(COMPARISON, name)


def _name(name: str) -> str:
    if not name.strip():
        raise SpecError("Give it a name first.")
    return name.strip()
