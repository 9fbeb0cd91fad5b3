"""`Pruner`: a spec, applied to the history before each model call."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ctxlab.core.errors import FormatError, SpecError
from ctxlab.core.formats.wire.chat import dialect, read_system
from ctxlab.core.model import Message, Provider, Session
from ctxlab.core.pruning.audit import Audit
from ctxlab.core.pruning.chat_dicts import DictReader, DictWriter, copied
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


class _Setting(NamedTuple):
    """What a context depends on, besides its messages and pins."""

    provider: Provider
    binds: bool
    fixed_tokens: int
    services: Services
    system: list[Message] | None = None  # None for a Session, which holds its own


@dataclass
class _Work:
    """What one call leaves for the next."""

    history: list[Message] = field(default_factory=list)
    context: Context | None = None
    setting: _Setting | None = None
    reader: DictReader = field(default_factory=DictReader)
    writer: DictWriter | None = None
    tools: list[Any] = field(default_factory=list)
    tools_tokens: int = 0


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
                self._work = _Work()  # a half-made step must not leak into the next call
                raise

    def _prune_session(self, session: Session, pins: Pins) -> Pruned:
        work, history = self._work, session.history()
        binds = binds_prefix(session.provider, self._model or session.model, self._thinking)
        setting = _Setting(session.provider, binds, tools_tokens(session.tools), self._services.for_session(session))
        only_grew = history[: len(work.history)] == work.history
        context, _ = self._advance(history, only_grew, setting, pinned_ids(pins, len(session.messages), session))
        return Pruned(pruned_session(session, context), None, session_audit(session, context))

    def _prune_dicts(
        self, given: list[Any], system: Any, tools: list[Any], pins: Pins, rules: Provider | None
    ) -> Pruned:
        work = self._work
        only_grew = work.reader.update(given)
        if tools != work.tools:
            work.tools, work.tools_tokens = copied(tools), tools_tokens(tools)
        opening = read_system(copied(system))
        history = opening + work.reader.messages
        hint = rules or work.reader.provider
        if hint is None and dialect((), system, tools) == "anthropic":
            hint = "anthropic"
        provider = rules_for(hint, history[0] if history else None)
        binds = binds_prefix(provider, self._model, self._thinking)
        setting = _Setting(provider, binds, work.tools_tokens, self._services, opening)
        context, changed = self._advance(history, only_grew, setting, pinned_ids(pins, len(given)))
        work.writer = work.writer or DictWriter(context.request)
        return Pruned(work.writer.write(given, changed), system, context.audit())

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
        )
        return work.context, work.context.advance(history)
