"""A turn's plan with its totals."""

from __future__ import annotations

from msgspec import Struct

from ctxlab.core.pruning.plan import Action


class AuditEdit(Struct, frozen=True):
    """An edit without its content. "keep" is a cut that protection overruled."""

    action: Action
    index: int
    message_id: str
    reason: str
    by: str


class Audit(Struct, frozen=True):
    spec: str
    edits: tuple[AuditEdit, ...]  # by index; for one message, in the order they were made
    messages_before: int
    messages_after: int
    tokens_before: int  # estimates, with any tool definitions
    tokens_after: int
    notes: tuple[str, ...] = ()

    @property
    def reduction(self) -> float:
        """The share of tokens saved."""
        return 1 - self.tokens_after / self.tokens_before if self.tokens_before else 0.0
