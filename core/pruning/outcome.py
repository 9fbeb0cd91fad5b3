"""A finished context, put back in terms of its session."""

from __future__ import annotations

from msgspec.structs import replace

from ctxlab.core.model import Session
from ctxlab.core.pruning.audit import Audit
from ctxlab.core.pruning.context import Context


def pruned_session(session: Session, context: Context) -> Session:
    """The session that holds just this context. If nothing was cut, that is the session itself, compactions and all."""
    messages = context.messages
    if messages == context.recording.messages:
        return session
    meta = session.meta
    if meta.get("priorities"):  # they go by position
        by_id = dict(zip((message.id for message in session.messages), meta["priorities"], strict=False))
        meta = {**meta, "priorities": [by_id.get(message.id) for message in messages]}
    return replace(session, messages=tuple(messages), compactions=(), meta=meta)


def session_audit(session: Session, context: Context) -> Audit:
    """The audit, with indices that count the messages that a compaction took out of the context too."""
    audit = context.audit()
    if not session.compactions:
        return audit
    indices = {message.id: index for index, message in enumerate(session.messages)}
    return replace(audit, edits=tuple(replace(edit, index=indices[edit.message_id]) for edit in audit.edits))
