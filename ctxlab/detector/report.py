"""What a check returns."""

from __future__ import annotations

from dataclasses import dataclass, field

from ctxlab.core.drift.fingerprint import DecayLevel


@dataclass
class DecayScore:
    score: float
    level: DecayLevel
    triggered: bool
    explanation: str | None = None


@dataclass(repr=False)
class DecayReport:
    cumulative: DecayScore  # the latest reply against the fingerprint
    recent: DecayScore  # and against the reply that was last checked
    session_count: int
    total_turns: int
    alignment: float = 1.0  # its best match in all of the opening and the anchors
    anchor: str | None = None  # the anchor that gave `alignment`, if one did
    anchors: dict[str, float] = field(default_factory=dict)  # its match with each anchor
    onset: str | None = None  # in the report that `on_drift` gets: what the departure was

    def __repr__(self) -> str:
        """contextdecay's summary, line for line, since people log and parse it."""
        lines = [f"DecayReport (sessions={self.session_count}, turns={self.total_turns})"]
        for name, part in (("cumulative", self.cumulative), ("recent", self.recent)):
            verdict = "TRIGGERED" if part.triggered else "OK"
            lines.append(f"  {name:<10} : score={part.score:.3f} | {part.level.value} | {verdict}")
            if part.explanation:
                lines.append(f'    why: "{part.explanation}"')
        return "\n".join(lines)
