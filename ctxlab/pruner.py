"""`Pruner`: a spec, applied to the history before each model call."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any, Literal

from ctxlab.core.errors import FormatError, SpecError
from ctxlab.core.formats.wire.chat import dialect, read_system, write_message
from ctxlab.core.formats.wire.chat_reading import provider_hint, read_message
from ctxlab.core.model import Message, Provider, Session
from ctxlab.core.pruning.audit import Audit
from ctxlab.core.pruning.context import Context
from ctxlab.core.pruning.inputs import Messages, Pins, as_session, check_thinking, pinned_ids, rules_for
from ctxlab.core.pruning.outcome import pruned_session, session_audit
from ctxlab.core.pruning.strategy import Services, format_spec
from ctxlab.core.pruning.thinking import ThinkingMode, binds_prefix
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.text.tokens import tools_tokens

if TYPE_CHECKING:
    from ctxlab.core.backends.llm import LLM


@dataclass(frozen=True)
class Pruned:
    messages: Any  # a list of chat dicts, or a Session: the form that was given
    system: Any  # as given
    audit: Audit


class Pruner:
    """Call it before each model call, with the whole history. Reusing one only makes it faster.

    `model` and `thinking` say whether thinking signatures bind the messages before them. `llm` writes the summaries of
    `summarize`. `dismissed` holds the keys of contradictions that `supersede` must leave alone.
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
        self._lock = threading.Lock()
        self._forget()

    def __repr__(self) -> str:
        return f"Pruner({self.spec!r})"

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle has the settings, and none of the work done so far."""
        return {name: value for name, value in vars(self).items() if name not in ("_lock", "_work")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._lock = threading.Lock()
        self._forget()

    def __call__(
        self,
        messages: Messages,
        *,
        system: Any = None,
        tools: Iterable[Any] | None = None,
        pins: Pins = None,
        provider: Literal["openai", "anthropic"] | None = None,
    ) -> Pruned:
        """`pins` are indices of messages that must stay. `provider` settles whose rules plain chat dicts must meet."""
        if provider not in (None, "openai", "anthropic"):
            raise SpecError(f"Unknown provider {provider!r}. Choose from: openai, anthropic.")
        with self._lock:
            try:
                if isinstance(messages, Session):
                    return self._prune_session(as_session(messages, system, tools), pins)
                if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
                    raise FormatError(f"Expected a list of messages, not {type(messages).__name__}.")
                given = messages if type(messages) is list else list(messages)
                return self._prune_dicts(given, system, list(tools or ()), pins, provider)
            except BaseException:
                self._forget()  # a half-made step must not leak into the next call
                raise

    def _forget(self) -> None:
        self._context: Context | None = None
        self._setting: object = None
        self._copies: list[Any] = []  # of the dicts last given, so that an edit in place shows
        self._read: list[Message] = []
        self._hints: list[Provider | None] = []
        self._tools: tuple[list[Any], int] = ([], 0)
        self._written: dict[int, list[Any]] = {}  # the dicts of each edited slot; None stands for the caller's own
        self._handed: dict[int, list[Any]] = {}  # the copies of those that the caller has been given

    def _prune_session(self, session: Session, pins: Pins) -> Pruned:
        history = session.history()
        known = self._context.recording.messages if self._context else []
        self._advance(
            history,
            history[: len(known)] == known,
            session.provider,
            self._model or session.model,
            tools_tokens(session.tools),
            pinned_ids(pins, len(session.messages), session),
            None,
            self._services.for_session(session),
        )
        assert self._context is not None
        self._copies, self._read, self._hints = [], [], []
        return Pruned(pruned_session(session, self._context), None, session_audit(session, self._context))

    def _prune_dicts(
        self, given: list[Any], system: Any, tools: list[Any], pins: Pins, rules: Provider | None
    ) -> Pruned:
        same = len(self._copies)
        unchanged = given[:same] == self._copies
        if not unchanged:
            pairs = enumerate(zip(given, self._copies, strict=False))
            same = next((index for index, (new, old) in pairs if new != old), len(given))
            del self._copies[same:], self._read[same:], self._hints[same:]
        for index in range(same, len(given)):
            copy = _copy(given[index])
            self._read.append(read_message(copy, str(index)))
            self._copies.append(copy)
            self._hints.append(provider_hint(copy))
        if tools != self._tools[0]:
            self._tools = _copy(tools), tools_tokens(tools)

        opening = read_system(_copy(system))
        history = opening + self._read
        hint = rules or next(filter(None, self._hints), None)
        if hint is None and dialect((), system, tools) == "anthropic":
            hint = "anthropic"
        provider = rules_for(hint, history[0] if history else None)
        changed = self._advance(
            history,
            unchanged,
            provider,
            self._model,
            self._tools[1],
            pinned_ids(pins, len(given)),
            opening,
            self._services,
        )
        assert self._context is not None
        return Pruned(self._write(self._context, changed, given, len(opening)), system, self._context.audit())

    def _advance(
        self,
        history: list[Message],
        only_grew: bool,
        provider: Provider,
        model: str | None,
        fixed_tokens: int,
        pins: frozenset[str],
        opening: list[Message] | None,
        services: Services,
    ) -> Sequence[int]:
        """Bring the context up to this history. Returns the slots that changed."""
        binds = binds_prefix(provider, model, self._thinking)
        setting = provider, binds, fixed_tokens, opening, services
        context = self._context
        if context is not None and only_grew and setting == self._setting:
            added = history[len(context.recording.messages) :]
            # The last call stepped the strategies at its end. A new Pruner would do that only if a reply came next.
            on_course = not added or added[0].is_reply
            if on_course and (pins ^ context.recording.pins) <= {message.id for message in added}:
                context.recording.pins = set(pins)
                return context.advance(added) if added else ()
        self._setting, self._written, self._handed = setting, {}, {}
        self._context = Context(
            self._chain,
            provider,
            services=services,
            pins=pins,
            fixed_tokens=fixed_tokens,
            binds_prefix=binds,
            index_offset=len(opening or ()),
        )
        return self._context.advance(history)

    def _write(self, context: Context, changed: Sequence[int], given: list[Any], offset: int) -> list[Any]:
        """Messages that are not edited come back as the caller's own objects."""
        written, recording = self._written, context.recording
        if self._handed != written:  # the caller changed a dict that we made, say to add cache_control
            self._handed = _copy(written)
        for index in changed:
            slot, recorded = context.slots[index], recording.messages[index]
            if not slot or (len(slot) == 1 and slot[0] is recorded):
                written.pop(index, None)
                self._handed.pop(index, None)
            else:
                written[index] = [
                    record
                    for message in slot
                    for record in ([None] if message is recorded else write_message(message, recording.provider))
                ]
                self._handed[index] = _copy(written[index])
        live = context.live[offset:]
        if not written:
            return list(compress(given, live))
        handed, records = self._handed, []
        for index in compress(range(len(given)), live):
            if index + offset in handed:
                records += [given[index] if record is None else record for record in handed[index + offset]]
            else:
                records.append(given[index])
        return records


def _copy(value: Any) -> Any:
    """A deep copy that shares strings, so that comparing it with an unchanged original is a check of identities."""
    kind = type(value)
    if kind is dict:
        return {key: item if type(item) is str else _copy(item) for key, item in value.items()}
    if kind is list:
        return [_copy(item) for item in value]
    return value if value is None or kind in (str, int, float, bool) else deepcopy(value)
