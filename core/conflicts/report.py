"""What a contradiction scan takes and gives. All of it round-trips through JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ctxlab.core.backends.embedding import ENGLISH_EMBEDDING, MULTILINGUAL_EMBEDDING
from ctxlab.core.backends.nli import ENGLISH_NLI, MULTILINGUAL_NLI
from ctxlab.core.errors import SpecError
from ctxlab.core.text.keys import text_key

ClaimType = Literal["fact", "rule", "preference", "rag_chunk"]
ConflictType = Literal["changed_value", "reversed_instruction", "self_contradiction", "system_breach"]
LLMMode = Literal["pipeline", "second_opinion"]

LOCALES = ("en", "ja")
SPEAKING_ROLES = ("system", "user", "assistant")
TYPE_LABELS: dict[ConflictType, str] = {
    "changed_value": "Changed value",
    "reversed_instruction": "Reversed instruction",
    "self_contradiction": "Self-contradiction",
    "system_breach": "Breach of the system prompt",
}


class ConflictSettings(Struct, frozen=True, kw_only=True):
    """What a user may set. docs/contradictions.md says how the defaults were chosen."""

    threshold: float = 0.5  # the least confidence of a likely conflict
    roles: tuple[str, ...] = SPEAKING_ROLES  # whose messages are read
    locale: str = "en"  # the language of summaries and notes; each claim's own language is detected
    embedding_model: str = ENGLISH_EMBEDDING
    nli_model: str = ENGLISH_NLI
    multilingual_embedding_model: str = MULTILINGUAL_EMBEDDING
    multilingual_nli_model: str | None = MULTILINGUAL_NLI  # None: other languages are flagged, not read
    pairs_per_message: int | None = None  # the most that the local judge reads for one message; None for no cap
    similarity_threshold: float | None = None  # the least cosine of a judged pair; None for the judge's own
    llm_mode: LLMMode = "second_opinion"  # what an LLM does, if the finder is given one
    max_llm_pairs: int | None = None  # pairs put to the LLM for one history
    max_llm_calls: int = 50  # calls in one scan; cached answers are free

    def __post_init__(self) -> None:
        if not 0 < self.threshold <= 1:
            raise SpecError(f"The contradiction threshold must be above 0 and at most 1, not {self.threshold}.")
        if self.similarity_threshold is not None and not -1 <= self.similarity_threshold <= 1:
            raise SpecError(f"similarity_threshold must be between -1 and 1, not {self.similarity_threshold}.")
        if self.locale not in LOCALES:
            raise SpecError(f"Unknown locale {self.locale!r}. Choose from: {', '.join(LOCALES)}.")
        if self.llm_mode not in ("pipeline", "second_opinion"):
            raise SpecError(f"Unknown llm_mode {self.llm_mode!r}. Choose from: pipeline, second_opinion.")
        if isinstance(self.roles, str) or not self.roles or not set(self.roles) <= {*SPEAKING_ROLES, "tool"}:
            raise SpecError(f"Roles must be a tuple of some of system, user, assistant and tool, not {self.roles!r}.")
        if self.max_llm_calls < 0 or (self.max_llm_pairs or 0) < 0:
            raise SpecError("max_llm_pairs and max_llm_calls cannot be negative.")


QUICK = ConflictSettings(roles=("user",), pairs_per_message=1)
"""For a strategy that scans a long chat before every call."""


class Claim(Struct, frozen=True):
    """One sentence or clause that asserts something, or one whole chunk."""

    text: str
    type: ClaimType
    source_turn: int  # the index of its message or chunk
    role: str
    message_id: str = ""
    start: int = 0  # `Message.text[start:end]` is where it is said
    end: int = 0
    separable: bool = True  # whether the text around it reads rightly without it
    subject: str = ""  # if it is removed, this takes the place of the pronoun that follows it


class Conflict(Struct, frozen=True):
    """Two claims that cannot both hold."""

    claim_a: Claim  # the earlier
    claim_b: Claim
    conflict_type: ConflictType
    summary: str
    confidence: float = 1.0
    winner: Literal["earlier", "later"] = "later"  # a system prompt, a date or a priority can favour the earlier
    sentences: tuple[str, str] | None = None  # those that the claims are clauses of, where the key is made of them
    sure: bool = False  # all that the outdated side says is surely outdated, so pruning removes it
    quotes: tuple[str, str] | None = None  # the parts of two chunks that clash

    @property
    def key(self) -> str:
        """The same in every analysis that finds these two sentences in these two messages."""
        first, second = self.sentences or (self.claim_a.text, self.claim_b.text)
        return text_key(self.claim_a.message_id, first, self.claim_b.message_id, second)

    @property
    def current(self) -> Claim:
        """The side to trust."""
        return self.claim_b if self.winner == "later" else self.claim_a

    @property
    def outdated(self) -> Claim:
        """The other side."""
        return self.claim_a if self.winner == "later" else self.claim_b


class ConflictGroup(Struct, frozen=True):
    """One finding: the conflicts about one thing, such as a budget of $65, then $75, then $80."""

    conflicts: list[Conflict]

    @property
    def key(self) -> str:
        """It stays the same as the history grows."""
        return self.conflicts[0].key

    @property
    def confidence(self) -> float:
        return max(conflict.confidence for conflict in self.conflicts)

    def quote(self, claim: Claim) -> str:
        """The words of one of its claims that clash."""
        quotes = (c.quotes[claim == c.claim_b] for c in self.conflicts if c.quotes and claim in (c.claim_a, c.claim_b))
        return next(quotes, claim.text)

    @property
    def history(self) -> list[Claim]:
        """Its statements, oldest first."""
        claims = {claim for conflict in self.conflicts for claim in (conflict.claim_a, conflict.claim_b)}
        return sorted(claims, key=lambda claim: (claim.source_turn, claim.start))


def grouped(conflicts: Sequence[Conflict]) -> list[ConflictGroup]:
    """Joins the conflicts that share a statement, or its exact words. The order of `conflicts` is kept."""
    parents: dict[str, str] = {}

    def root(claim: Claim) -> str:
        text = claim.text.casefold().rstrip(".!。")
        while (parent := parents.get(text, text)) != text:
            parents[text] = text = parents.get(parent, parent)
        return text

    for conflict in conflicts:
        parents[root(conflict.claim_b)] = root(conflict.claim_a)
    groups: dict[str, list[Conflict]] = {}
    for conflict in conflicts:
        groups.setdefault(root(conflict.claim_a), []).append(conflict)
    return [ConflictGroup(group) for group in groups.values()]


class ConflictReport(Struct, frozen=True):
    claims: list[Claim]
    conflicts: list[Conflict]  # the likely ones, in the order of their later claims
    complete: bool = True  # False if some text or pair went unchecked; `notes` says why
    notes: list[str] = []
    judged_pairs: int = 0
    signature: str = ""
    possible: list[Conflict] = []  # under the threshold: worth a look, but no ground for an alert or an edit

    @property
    def has_conflicts(self) -> bool:
        return bool(self.conflicts)

    @property
    def findings(self) -> list[ConflictGroup]:
        """The likely conflicts, grouped by what they are about."""
        return grouped(self.conflicts)

    @property
    def delta(self) -> float:
        """Conflicts divided by claims."""
        return len(self.conflicts) / len(self.claims) if self.claims else 0.0

    @property
    def delta_by_turn(self) -> list[tuple[int, float]]:
        """(message index, delta up to and including it) for each message that makes a claim."""
        raised = Counter(conflict.claim_b.source_turn for conflict in self.conflicts)
        series, claims, conflicts = [], 0, 0
        for index, count in Counter(claim.source_turn for claim in self.claims).items():
            claims += count
            conflicts += raised[index]
            series.append((index, conflicts / claims))
        return series

    def without(self, dismissed: Container[str]) -> ConflictReport:
        """The report less the conflicts with these keys."""
        return replace(
            self,
            conflicts=[conflict for conflict in self.conflicts if conflict.key not in dismissed],
            possible=[conflict for conflict in self.possible if conflict.key not in dismissed],
        )

    def confirming(self, confirmed: Container[str]) -> ConflictReport:
        """The report in which the conflicts with these keys count as sure, possible ones too."""
        likely = [*self.conflicts, *(conflict for conflict in self.possible if conflict.key in confirmed)]
        return replace(
            self,
            conflicts=in_order(replace(c, sure=True) if c.key in confirmed else c for c in likely),
            possible=[conflict for conflict in self.possible if conflict.key not in confirmed],
        )


class Scan(Struct):
    """What one of the finder's stages returns."""

    claims: list[Claim] = []
    conflicts: list[Conflict] = []  # likely and possible alike
    gaps: list[str] = []  # what went unchecked, and why
    judged_pairs: int = 0


def in_order(conflicts: Iterable[Conflict]) -> list[Conflict]:
    """By their later claims, then by their earlier ones."""
    return sorted(
        conflicts, key=lambda c: (c.claim_b.source_turn, c.claim_b.start, c.claim_a.source_turn, c.claim_a.start)
    )
