"""`Pruner`: a spec, applied to the history before each model call."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Collection, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from msgspec.structs import replace

from ctxlab.core.billing.prompt_cache import FIVE_MINUTES, HOUR
from ctxlab.core.errors import SpecError
from ctxlab.core.model import Message, Part, Provider, Session
from ctxlab.core.providers.base import HELD_BY_SERVER
from ctxlab.core.providers.cache_marks import split_marks
from ctxlab.core.providers.chat import read_system, request_hint
from ctxlab.core.providers.registry import PROVIDERS
from ctxlab.core.pruning.audit import Audit
from ctxlab.core.pruning.context import Context
from ctxlab.core.pruning.inputs import (
    Messages,
    Pins,
    as_list_of_messages,
    as_session,
    check_thinking,
    held_by_server,
    pinned_ids,
    rules_for,
    session_is_held,
)
from ctxlab.core.pruning.list_reader import ListReader, copied
from ctxlab.core.pruning.list_writer import ListWriter
from ctxlab.core.pruning.outcome import pruned_session, session_audit
from ctxlab.core.pruning.strategy import Services, format_spec, format_value
from ctxlab.core.pruning.thinking import WAITING, ThinkingMode, binds_prefix
from ctxlab.core.strategies.distill import lookup
from ctxlab.core.strategies.distill.originals import Originals
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.text.tokens import tools_tokens

if TYPE_CHECKING:
    from ctxlab.core.backends.llm import LLM

log = logging.getLogger("ctxlab")

NAME_THE_MODEL = (
    "No model was named, so its thinking is taken to be signed for the messages before it, and nothing new is pruned "
    "until this tool loop ends. Name it, as in Pruner(spec, model=...): models before Claude 5.1 need no wait. For "
    'newer ones, set prefix_mismatch_behavior="drop_block" on the request and thinking="drop_block" here.'
)


@dataclass(frozen=True)
class Pruned:
    messages: Any  # a list of messages, or a Session: the form that was given
    system: Any  # as given
    audit: Audit


class _Setting(NamedTuple):
    """What a context depends on, besides its messages and pins."""

    provider: Provider
    binds: bool
    fixed_tokens: int
    services: Services
    held_by_server: bool
    system: list[tuple[Part, ...]] | None = None  # None for a Session, which holds its own
    live: bool = True  # each earlier turn was sent as pruned here, which is not so of a recording


@dataclass
class _Work:
    """What one call leaves for the next."""

    history: list[Message] = field(default_factory=list)
    context: Context | None = None
    setting: _Setting | None = None
    reader: ListReader = field(default_factory=ListReader)
    writer: ListWriter | None = None
    tools: list[Any] = field(default_factory=list)
    tools_tokens: int = 0


class Pruner:
    """Call it before each model call, with the whole history. Reusing one only makes it faster.

    `model` gives `distill` its prices. With `thinking`, it says whether thinking signatures bind the messages before
    them. `llm` writes the summaries of `summarize`. `dismissed` holds the keys of contradictions that `supersede` must
    leave alone.
    """

    def __init__(
        self,
        spec: str = "distill",
        *,
        model: str | None = None,
        thinking: ThinkingMode = "auto",
        llm: LLM | None = None,
        dismissed: Collection[str] = (),
    ) -> None:
        self._chain = parse_spec(spec)
        self.spec = format_spec(self._chain)
        self._model, self._thinking = model, check_thinking(thinking)
        self._services = Services(llm=llm, dismissed=frozenset(dismissed))
        self._originals = Originals()
        self._logged: set[str] = set()  # shared with shallow copies, which serve an app's other conversations
        self._lock = threading.Lock()
        self._work = _Work()

    def __repr__(self) -> str:
        return f"Pruner({self.spec!r})"

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle has the settings, and none of the work done so far."""
        return {name: value for name, value in vars(self).items() if name not in ("_lock", "_work")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._lock = threading.Lock()
        self._work = _Work()

    def __call__(
        self,
        messages: Messages,
        *,
        system: Any = None,
        tools: Iterable[Any] | None = None,
        pins: Pins = None,
        provider: Provider | None = None,
        model: str | None = None,
        times: Sequence[float | None] = (),
    ) -> Pruned:
        """`pins` are indices of messages that must stay. `provider` names the API where the messages do not show it.

        `model` is this request's, for a `Pruner` that was not given one. `times` has the Unix time of each message in a
        list, from which `distill` can tell that the cache has expired.
        """
        if provider is not None and provider not in get_args(Provider):
            raise SpecError(f"Unknown provider {provider!r}. Choose from: {', '.join(get_args(Provider))}.")
        with self._lock:
            try:
                if isinstance(messages, Session):
                    pruned = self._prune_session(as_session(messages, system, tools), pins, self._model or model)
                    model = self._model or model or messages.model
                else:
                    model = self._model or model
                    given = as_list_of_messages(messages)
                    if times and len(times) != len(given):
                        raise SpecError(f"times has {len(times)} entries, for {len(given)} messages.")
                    pruned = self._prune_list(given, system, list(tools or ()), pins, provider, model, times)
                self._originals.keep(self._work.context.originals if self._work.context else {})
            except BaseException:
                self._work = _Work()  # a half-made step must not leak into the next call
                raise
        self._log_once(pruned.audit, model)
        return pruned

    def lookup(self, handle: str, messages: Messages | None = None) -> str:
        """The whole text behind a handle in one of `distill`'s notes, or else a sentence that tells the model why not.

        It is found in `messages`, the unpruned history. By default that is the history of the last call.
        """
        history = self._work.history if messages is None else as_session(messages).messages
        return lookup.original(handle, history) or lookup.NOT_FOUND

    @staticmethod
    def lookup_tool(provider: str = "openai") -> dict[str, Any]:
        """The definition of the tool `read_cut` for a request's `tools`. Answer its calls with `lookup`."""
        return lookup.definition(provider)

    def _log_once(self, audit: Audit, model: str | None) -> None:
        """An app that never reads the audit would not otherwise learn that it saves nothing."""
        for note in audit.notes:
            if note in (WAITING, HELD_BY_SERVER) and note not in self._logged:
                self._logged.add(note)
                unnamed = note == WAITING and model is None and self._thinking == "auto"
                log.warning("Context Lab is not pruning. %s", NAME_THE_MODEL if unnamed else note)

    def _prune_session(self, session: Session, pins: Pins, model: str | None) -> Pruned:
        work, history = self._work, session.history()
        binds = binds_prefix(session.provider, model or session.model, self._thinking)
        services, held = self._services.for_session(session).for_requests(model), session_is_held(session)
        live = bool(session.meta.get("live"))
        setting = _Setting(session.provider, binds, tools_tokens(session.tools), services, held, live=live)
        only_grew = history[: len(work.history)] == work.history
        context, _ = self._advance(history, only_grew, setting, pinned_ids(pins, len(session.messages), session))
        return Pruned(pruned_session(session, context), None, session_audit(session, context))

    def _prune_list(
        self,
        given: list[Any],
        system: Any,
        tools: list[Any],
        pins: Pins,
        api: Provider | None,
        model: str | None,
        times: Sequence[float | None],
    ) -> Pruned:
        work, reader = self._work, self._work.reader
        only_grew = reader.update(given, PROVIDERS.get(api or ""), times)
        if tools != work.tools:
            work.tools, work.tools_tokens = copied(tools), tools_tokens([split_marks(tool)[0] for tool in tools])
        opening = read_system(copied(system))
        history = opening + reader.messages
        hint = api if api == "openai" else reader.provider or request_hint(system, tools)
        provider = rules_for(hint, history[0] if history else None)
        binds, held = binds_prefix(provider, model, self._thinking), held_by_server(history)
        marks = [mark for marks in reader.marks.values() for mark in marks]
        lifetime = FIVE_MINUTES if marks and times and provider == "anthropic" else None
        services = self._services.for_requests(model, HOUR if any(mark.lasts_an_hour for mark in marks) else lifetime)
        setting = _Setting(provider, binds, work.tools_tokens, services, held, [m.parts for m in opening])
        pinned = [reader.messages[n].id for pin in pinned_ids(pins, len(given)) for n in reader.holding(int(pin))]
        context, changed = self._advance(history, only_grew, setting, frozenset(pinned))
        work.writer = work.writer or ListWriter(context.request, reader)
        sent, audit = work.writer.write(given, changed), context.audit()
        if not reader.api.one_record_each:  # the audit counts the caller's records, of which a message may have several
            edits = tuple([replace(e, index=reader.starts[e.index]) if e.index >= 0 else e for e in audit.edits])
            audit = replace(audit, edits=edits, messages_before=len(given))
        if len(sent) != audit.messages_after:
            audit = replace(audit, messages_after=len(sent))
        return Pruned(sent, system, audit)

    def _advance(
        self, history: list[Message], only_grew: bool, setting: _Setting, pins: frozenset[str]
    ) -> tuple[Context, list[int]]:
        """The context of this history, and the slots in it that have changed since the last call."""
        work = self._work
        work.history = history
        if work.context and only_grew and setting == work.setting:
            changed = work.context.resume(history, pins)
            if changed is not None:
                return work.context, changed
        work.setting, work.writer = setting, None
        work.context = Context(
            self._chain,
            setting.provider,
            services=setting.services,
            pins=pins,
            fixed_tokens=setting.fixed_tokens,
            binds_prefix=setting.binds,
            index_offset=len(setting.system or ()),
            held_by_server=setting.held_by_server,
            live=setting.live,
        )
        return work.context, work.context.advance(history)


def compact(
    messages: Messages,
    target: float = 0.5,
    *,
    system: Any = None,
    tools: Iterable[Any] | None = None,
    pins: Pins = None,
    provider: Provider | None = None,
    model: str | None = None,
    folder: str | os.PathLike[str] | None = None,
) -> Pruned:
    """Cut a conversation to a size now, with no model call. If that is below its floor, the audit's notes say so.

    Args:
        messages: A list of messages in any provider's form, or a `Session`. It is not changed.
        target: A share of the messages' tokens or, from 1 up, a count.
        system: A system prompt that is given apart. It comes back as it is.
        tools: The request's tool definitions.
        pins: The indices of messages that must stay whole.
        provider: Names the API, where the messages do not show it.
        model: The model that will be sent the result, which says whether its thinking is bound.
        folder: Where to keep the whole of each cut text, for an agent to read. Otherwise use `Pruner.lookup`.
    """
    spec = f"compact:target={target}" + (f",folder={format_value(os.fspath(folder))}" if folder else "")
    return Pruner(spec, model=model)(messages, system=system, tools=tools, pins=pins, provider=provider)


def copy_for(pruner: Pruner, drops_blocks: bool) -> Pruner:
    """A copy for one conversation, whose requests may tell the provider to drop thinking that an edit outdates."""
    made = copy(pruner)
    if drops_blocks and made._thinking == "auto":
        made._thinking = "drop_block"
    return made
