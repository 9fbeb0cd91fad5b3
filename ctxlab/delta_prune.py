"""delta-prune's interface: find the contradictions in a chat or in retrieved chunks, then report, prune or annotate."""

from __future__ import annotations

import logging
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec.structs import replace

from ctxlab.core.backends.cache import Cache
from ctxlab.core.backends.embedding import Embedding
from ctxlab.core.backends.llm import LLM, make_llm
from ctxlab.core.conflicts import Claim, Conflict, ConflictFinder, ConflictGroup, ConflictReport, ConflictSettings
from ctxlab.core.conflicts.edits import REMOVED, outdated_claims, placed_note, unresolved, without_outdated
from ctxlab.core.conflicts.finder import When
from ctxlab.core.conflicts.llm_judge import SIMILARITY
from ctxlab.core.conflicts.report import grouped
from ctxlab.core.conflicts.wording import conflict_note
from ctxlab.core.errors import SpecError
from ctxlab.core.model import Message, Provider, Session, Text
from ctxlab.core.providers.chat import read_messages
from ctxlab.core.providers.registry import write_message

__all__ = ["ChunkPruneResult", "Claim", "Conflict", "ConflictSettings", "DeltaPrune", "PruneResult"]

STRATEGIES = ("annotate", "prune", "report")
MAX_LLM_PAIRS = 30  # delta-prune's default

log = logging.getLogger("ctxlab.conflicts")


class _Findings:
    conflicts: list[Conflict]

    @property
    def has_conflicts(self) -> bool:
        return bool(self.conflicts)

    @property
    def findings(self) -> list[ConflictGroup]:
        """The likely conflicts, grouped by what they are about."""
        return grouped(self.conflicts)


@dataclass
class PruneResult(_Findings):
    messages: Any  # in the form given: a list of chat dicts, or a Session
    conflicts: list[Conflict]  # the likely ones
    claims: list[Claim]
    delta: float  # conflicts divided by claims
    complete: bool = True  # if False, no conflicts does not mean clean: read `notes`
    notes: list[str] = field(default_factory=list)
    possible: list[Conflict] = field(default_factory=list)  # less certain; never pruned or annotated


@dataclass
class ChunkPruneResult(_Findings):
    filtered_chunks: list[str]
    conflicts: list[Conflict]  # the likely ones
    claims: list[Claim]
    delta: float
    complete: bool = True
    notes: list[str] = field(default_factory=list)
    possible: list[Conflict] = field(default_factory=list)  # less certain; never pruned or annotated


class DeltaPrune:
    """Call it with a history, or call `filter_chunks`. Reuse it, and a grown history costs only what is new.

    Without an `llm`, local models read system, user and assistant messages. With one, it does all the work, on user
    messages and with delta-prune's limits; or, with `second_opinion`, it only reviews what the local models suspect.
    """

    def __init__(
        self,
        llm: LLM | str | None = None,
        strategy: str = "annotate",
        extract_roles: Sequence[str] | None = None,
        locale: str = "en",
        embedding: Embedding | None = None,
        similarity_threshold: float | None = None,
        max_llm_pairs: int | None = None,
        *,
        remove: Literal["sentence", "message"] = "sentence",
        second_opinion: bool = False,
        max_llm_calls: int | None = None,
        settings: ConflictSettings | None = None,
        cache: Cache | None = None,
    ) -> None:
        _check("strategy", strategy, STRATEGIES)
        _check("remove", remove, ("sentence", "message"))
        self.llm = make_llm(llm) if isinstance(llm, str) else llm
        if self.llm is not None and not callable(getattr(self.llm, "generate", None)):
            raise SpecError(
                f"An llm needs a generate(prompt) method, which {type(llm).__name__} lacks. See ctxlab.llm."
            )
        if second_opinion and self.llm is None:
            raise SpecError("second_opinion needs an llm.")
        self.strategy, self.remove, self.embedding = strategy, remove, embedding
        given: dict[str, Any] = {"llm_mode": "second_opinion" if second_opinion else "pipeline"}
        if self.llm is not None and not second_opinion and settings is None:
            cap = None if embedding is None else MAX_LLM_PAIRS
            given |= {"roles": ("user",), "similarity_threshold": SIMILARITY, "max_llm_pairs": cap}
        roles = (extract_roles,) if isinstance(extract_roles, str) else extract_roles
        chosen = {
            "roles": None if roles is None else tuple(roles),
            "locale": None if locale == "en" else locale,
            "similarity_threshold": similarity_threshold,
            "max_llm_pairs": max_llm_pairs,
            "max_llm_calls": max_llm_calls,
        }
        given |= {name: value for name, value in chosen.items() if value is not None}
        self.settings = replace(settings or ConflictSettings(), **given)
        self._finder = ConflictFinder(self.settings, cache, self.llm, embedding)

    def __call__(
        self,
        messages: Sequence[Any] | Session,
        *,
        system: Any = None,
        provider: Literal["openai", "anthropic"] | None = None,
        dismissed: Container[str] = (),
    ) -> PruneResult:
        """Check a history, which is never changed.

        `system` is a system prompt given apart, as for Anthropic; its claims have `source_turn` -1. `provider` says
        whose messages these are where they could be either's. `dismissed` holds keys of conflicts to ignore.
        """
        _check("provider", provider or "openai", ("openai", "anthropic"))
        if isinstance(messages, Session):
            session, apart = messages, 0
        else:
            session = read_messages(messages, system)
            apart = int(bool(system))
        report = _warned(self._finder.scan_session(session).without(dismissed))
        dialect = provider or session.provider
        kept = list(session.messages)
        if report.conflicts and self.strategy == "prune":
            kept = _pruned(kept, report.conflicts, dialect, whole=self.remove == "message")
        if note := self._note(report.conflicts):
            kept = _annotated(kept, note, dialect)
        result: Any
        if isinstance(messages, Session):
            # Compactions refer to positions, which an edit that adds or drops a message has moved.
            compactions = session.compactions if [m.id for m in kept] == [m.id for m in session.messages] else ()
            result = replace(session, messages=tuple(kept), compactions=compactions)
        else:
            result = [r for m in kept[apart:] for r in (write_message(m, dialect) if m.edited else [m.raw])]

        def placed(claim: Claim) -> Claim:
            return replace(claim, source_turn=claim.source_turn - apart)

        likely, possible = (
            [replace(c, claim_a=placed(c.claim_a), claim_b=placed(c.claim_b)) for c in conflicts]
            for conflicts in (report.conflicts, report.possible)
        )
        claims = list(map(placed, report.claims))
        return PruneResult(result, likely, claims, report.delta, report.complete, report.notes, possible)

    def filter_chunks(
        self,
        chunks: Sequence[str],
        *,
        dates: Sequence[When] | None = None,
        priorities: Sequence[float | None] | None = None,
        dismissed: Container[str] = (),
    ) -> ChunkPruneResult:
        """Check retrieved chunks. In a conflict the higher priority wins, then the newer date, then the later."""
        report = _warned(self._finder.scan_chunks(chunks, dates=dates, priorities=priorities).without(dismissed))
        kept = list(chunks)
        if self.strategy == "prune":
            losers = outdated_claims(report.conflicts)
            kept = [chunk for index, chunk in enumerate(chunks) if index not in losers]
        if note := self._note(report.conflicts):
            kept.insert(0, note)
        return ChunkPruneResult(
            kept, report.conflicts, report.claims, report.delta, report.complete, report.notes, report.possible
        )

    def _note(self, conflicts: list[Conflict]) -> str:
        """Says which side to trust, for the conflicts of which both sides stay."""
        noted = {"report": [], "annotate": conflicts, "prune": unresolved(conflicts)}[self.strategy]
        return conflict_note(noted, self.settings.locale) if noted else ""


def _pruned(messages: list[Message], conflicts: list[Conflict], provider: Provider, whole: bool) -> list[Message]:
    outdated = outdated_claims(conflicts)
    kept: list[Message] = []
    for index, message in enumerate(messages):
        rest = without_outdated(message, outdated[index], whole) if index in outdated else message
        if rest is not None:
            kept.append(rest)
        elif provider == "anthropic" and message.role == "user" and all(m.role == "system" for m in kept):
            kept.append(message.with_parts([Text(REMOVED)]))  # Anthropic's first message must be the user's
    return kept


def _annotated(messages: list[Message], note: str, provider: Provider) -> list[Message]:
    if any(note in message.text for message in messages):  # an app that stores the result sends the note back
        return messages
    index, message, replaces = placed_note(messages, note, provider)
    return [*messages[:index], message, *messages[index + 1 if replaces else index :]]


def _check(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise SpecError(f"Unknown {name} {value!r}. Choose from: {', '.join(choices)}.")


def _warned(report: ConflictReport) -> ConflictReport:
    """Programs written for delta-prune never look at `complete`, so say it aloud as well."""
    if not report.complete:
        log.warning("The contradiction check is incomplete. %s", " ".join(report.notes))
    return report
