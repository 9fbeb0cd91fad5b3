"""`analyze`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ctxlab.cli.common import AsJson, Db, open_workspace, progress_bar, read_sessions, say, warn
from ctxlab.core.errors import ModelUnavailableError
from ctxlab.core.text.wording import count

if TYPE_CHECKING:
    from ctxlab.core.conflicts import ConflictReport
    from ctxlab.core.drift import DriftReport
    from ctxlab.core.model import Session


def analyze(
    path: Annotated[Path, typer.Argument(help="A transcript, zip, folder or store.")],
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Find drift and contradictions. The exit status is 1 if a check could not run."""
    from ctxlab.workspace import exports

    records = []
    errors: list[str] = []
    sessions = read_sessions([path])
    with open_workspace(db) as workspace:
        analyses = workspace.analyses
        for session in sessions:
            drifted = found = None
            failed: dict[str, str] = {}
            with progress_bar() as progress:
                try:
                    drifted = analyses.drift_of(session, progress)
                except ModelUnavailableError as error:
                    failed["drift"] = str(error)
                try:
                    found = analyses.conflicts_of(session, progress).without(analyses.ruled(session.id, "dismissed"))
                except ModelUnavailableError as error:
                    failed["contradictions"] = str(error)
            errors += failed.values()
            if as_json:
                records.append(_record(session, drifted, found, failed))
            else:
                _print(session, drifted, found)
    if as_json:
        print(exports.as_json(records), end="")
    for message in dict.fromkeys(errors):
        warn(message)
    if errors:
        raise typer.Exit(1)


def _record(
    session: Session, drifted: DriftReport | None, found: ConflictReport | None, failed: dict[str, str]
) -> dict[str, Any]:
    from msgspec.structs import asdict

    record: dict[str, Any] = {name: getattr(session, name) for name in ("id", "title", "source", "format")}
    record |= {"messages": len(session.messages), "turns": len(session.turns), "drift": drifted, "contradictions": None}
    if found is not None:
        conflicts = [{"key": conflict.key, **asdict(conflict)} for conflict in found.conflicts]
        record["contradictions"] = {
            **asdict(found),
            "claims": len(found.claims),
            "conflicts": conflicts,
            "delta": found.delta,
        }
    return record | {"errors": failed}


def _print(session: Session, drifted: DriftReport | None, found: ConflictReport | None) -> None:
    from ctxlab.core.conflicts import TYPE_LABELS
    from ctxlab.storage.importing import describe_faults
    from ctxlab.workspace.wording import conflicts_in_words, drift_in_words, turn_of

    turns = session.turns
    say(f"{session.title} ({session.format}, {count(len(session.messages), 'message')}, {count(len(turns), 'turn')})")
    say(f"  Drift: {drift_in_words(drifted, turns) if drifted else 'NOT CHECKED.'}")
    if drifted:
        for departure in drifted.departures:
            say(f"    Turn {turn_of(turns, departure.start)}: {departure.explanation}")
        if session.format == "decay" and drifted.points:
            last = drifted.points[-1]
            say(f"    Fingerprint: cumulative {last.score:.2f} ({last.level.value}), recent {last.recent:.2f}")
        for note in drifted.notes:
            say(f"    {note}")
    say(f"  Contradictions: {conflicts_in_words(found, turns) if found else 'NOT CHECKED.'}")
    if found:
        for conflict in found.conflicts:
            say(f"    {TYPE_LABELS[conflict.conflict_type]}, confidence {conflict.confidence:.2f}")
            for claim in (conflict.claim_a, conflict.claim_b):
                say(f"      message {claim.source_turn}: {' '.join(claim.text.split())[:200]}")
        for note in found.notes:
            say(f"    {note}")
    if faults := describe_faults(session):
        say(f"  Faults in the recording: {faults}")
    say()
