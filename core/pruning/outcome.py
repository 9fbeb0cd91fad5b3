"""From a session to its context, and from a finished context back to the session's terms."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from ctxlab.core.identity import title_after
from ctxlab.core.model import Session
from ctxlab.core.pruning.audit import Audit
from ctxlab.core.pruning.context import Context
from ctxlab.core.pruning.inputs import session_is_held
from ctxlab.core.pruning.strategy import Services, Strategy
from ctxlab.core.text.tokens import tools_tokens


def session_context(
    session: Session,
    chain: Sequence[Strategy],
    services: Services,
    pins: Collection[str],
    binds_prefix: bool,
    kind: type[Context] = Context,
    live: bool = False,
) -> Context:
    """An empty context with the session's rules and tools."""
    return kind(
        chain,
        session.provider,
        services=services.for_session(session),
        pins=pins,
        fixed_tokens=tools_tokens(session.tools),
        binds_prefix=binds_prefix,
        held_by_server=session_is_held(session),
        live=live,
    )


def pruned_session(session: Session, context: Context) -> Session:
    """The session that holds just this context. If nothing was cut, that is the session itself, compactions and all."""
    messages = context.request.messages
    if messages == context.request.recording.messages:
        return session
    meta = session.meta
    if meta.get("priorities"):  # they go by position
        by_id = dict(zip((message.id for message in session.messages), meta["priorities"], strict=False))
        meta = {**meta, "priorities": [by_id.get(message.id) for message in messages]}
    return replace(session, messages=tuple(messages), compactions=(), meta=meta, title=title_after(session, messages))


def session_audit(session: Session, context: Context) -> Audit:
    """The audit, with indices that count the messages that a compaction took out of the context too."""
    audit = context.audit()
    if not session.compactions:
        return audit
    indices = {message.id: index for index, message in enumerate(session.messages)}
    return replace(audit, edits=tuple(replace(edit, index=indices[edit.message_id]) for edit in audit.edits))
