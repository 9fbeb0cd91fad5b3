"""Replays a strategy from only what its code will be given in an app. A log holds more than a request does."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from ctxlab.core.billing.prices import Pricing
from ctxlab.core.facts import is_chat
from ctxlab.core.formats.export.request import api_of, request_messages
from ctxlab.core.model import Message, Session
from ctxlab.core.progress import Progress
from ctxlab.core.pruning.inputs import as_session
from ctxlab.core.pruning.strategy import Services, Strategy, format_spec
from ctxlab.core.pruning.thinking import ThinkingMode
from ctxlab.core.replay.chats import ChatFacts, chat_facts, last_history
from ctxlab.core.replay.results import Summary, pool
from ctxlab.core.replay.run import Inputs, Replayer
from ctxlab.core.turns import restarts


def replay_on_route(
    session: Session,
    chain: Sequence[Strategy],
    sees: Inputs,
    *,
    pricing: Pricing,
    services: Services,
    thinking: ThinkingMode,
    pins: Collection[str],
    progress: Progress,
) -> Summary:
    """The session's figures on a route that `sees` this much. Pins name a log's messages, so they keep it as it is."""
    summaries = []
    parts = [session] if pins else as_requests(session)
    at_last_turn = chat_facts(last_history(session), services, progress) if is_chat(session.messages) else None
    for part in parts:
        facts = at_last_turn if at_last_turn is None or part is parts[-1] else ChatFacts(())
        summaries.append(
            Replayer(part, pricing, thinking, sees).run(chain, services, pins, progress, facts=facts).summary
        )
    return pool(format_spec(chain), summaries)


def as_requests(session: Session) -> list[Session]:
    """The stretches between its compactions, with messages joined and split as its API takes them.

    The replies keep their usage, for the bill. If they cannot be matched, the session is returned as it is.
    """
    turns, parts = session.turns, list[Session]()
    for first, end in pairwise(sorted({*restarts(session), len(turns)})):
        replies = [session.messages[index] for index in turns[first:end]]
        logged = replace(session, messages=(*session.history(turns[end - 1]), replies[-1]), compactions=())
        system = [one for one in logged.messages[:1] if one.role == "system" and api_of(session) == "anthropic"]
        sent = as_session(request_messages(logged), system[0].text if system else None).messages
        if sum(message.is_reply for message in sent) != len(replies):
            return [session]
        meta = {} if parts else session.meta  # it lists the calls outside turns, which are billed once
        parts.append(replace(logged, messages=tuple(_with_usage(sent, replies)), meta=meta))
    return parts


def _with_usage(sent: Sequence[Message], replies: Sequence[Message]) -> Iterator[Message]:
    """Each message takes the time of the reply that follows it, which is about when it was first sent."""
    turn = 0
    for message in sent:
        reply = replies[min(turn, len(replies) - 1)]
        own = {"usage": reply.usage, "model": reply.model} if message.is_reply else {}
        yield replace(message, time=reply.time, **own)
        turn += message.is_reply
