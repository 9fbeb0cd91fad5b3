"""The real sessions that defaults are fitted on, and those that have no say in any."""

from __future__ import annotations

import hashlib
from pathlib import Path

from benchmarks.common import reference_data
from ctxlab.core import formats
from ctxlab.core.billing.copies import billed_once
from ctxlab.core.model import Session
from ctxlab.core.text.tokens import message_tokens

LONG = 24_000  # tokens
HELD_OUT_OWNERS = ("chikachow",)  # of Codex logs, chosen before any was looked at
MIN_TURNS = 6  # a session with fewer is one big request, not an agent's run


def is_held_out(path: Path) -> bool:
    """About half of the corpus, chosen by name before any of it was looked at."""
    return hashlib.sha256(path.name.encode()).digest()[0] % 2 == 1


def corpus(held_out: bool) -> list[Session]:
    paths = sorted(reference_data("corpus").glob("*/*.zst"))
    sessions = [session for path in paths if is_held_out(path) == held_out for session in formats.read(path)]
    return [session for session in billed_once(sessions) if len(session.turns) >= MIN_TURNS]


def teams(held_out: bool, agent: str = "*") -> list[Session]:
    """Other teams' logs, split by owner."""
    paths = sorted(reference_data("teams").glob(f"{agent}/*.zst"))
    chosen = [path for path in paths if (path.name.partition("-")[0] in HELD_OUT_OWNERS) == held_out]
    sessions = billed_once([session for path in chosen for session in formats.read(path)])
    return [session for session in sessions if len(session.turns) >= MIN_TURNS]


def owner_of(session: Session) -> str:
    """Its owner among the other teams, or "" for the rest of the data."""
    path = Path(session.source)
    return path.name.partition("-")[0] if path.parent.parent.name == "teams" else ""


def fitting_sessions() -> list[Session]:
    """All that defaults may be fitted on."""
    others = [session for session in formats.read(reference_data("transcripts")) if len(session.turns) >= MIN_TURNS]
    held_out = {session.id for session in corpus(held_out=True)}
    found = {
        session.id: session
        for session in (*others, *corpus(held_out=False), *teams(held_out=False))
        if session.id not in held_out
    }
    return list(found.values())


def is_long(session: Session) -> bool:
    return sum(map(message_tokens, session.messages)) >= LONG


def has_usage(session: Session) -> bool:
    return any(message.usage for message in session.messages)
