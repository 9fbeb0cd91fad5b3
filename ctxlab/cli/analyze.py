"""`analyze`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ctxlab.cli.common import AsJson, Db, open_workspace, progress_bar, read_sessions, say, warn
from ctxlab.core.errors import ModelUnavailableError
from ctxlab.core.text.wording import count

if TYPE_CHECKING:
    from ctxlab.core.conflicts import ConflictGroup, ConflictReport
    from ctxlab.core.drift import DriftReport
    from ctxlab.core.model import Session
    from ctxlab.core.trouble import Trouble

POSSIBLE_SHOWN = 10


def analyze(
    path: Annotated[Path, typer.Argument(help="A transcript, zip, folder, store, or an id from `ctxlab list`.")],
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Find trouble, drift, tasks and contradictions. The exit status is 1 if a check could not run."""
    from msgspec.structs import replace

    from ctxlab.workspace import exports
    from ctxlab.workspace.analyses import CheckError

    records = []
    errors: list[str] = []
    sessions = read_sessions([path], db)
    with open_workspace(db) as workspace:
        analyses, troubles = workspace.analyses, workspace.trouble
        for session in sessions:
            drifted = found = None
            failed: dict[str, str] = {}
            with progress_bar() as progress:
                try:
                    drifted = analyses.report(session, "drift", progress)
                    drifted = replace(drifted, tasks=troubles.priced(session, drifted.tasks))
                except (ModelUnavailableError, CheckError) as error:
                    failed["drift"] = str(error)
                try:
                    found = analyses.report(session, "conflicts", progress)
                    found = found.without(analyses.ruled(session.id, "dismissed"))
                except (ModelUnavailableError, CheckError) as error:
                    failed["contradictions"] = str(error)
            errors += failed.values()
            if as_json:
                records.append({**_record(session, drifted, found, failed), "trouble": troubles.of(session)})
            else:
                _print(session, troubles.of(session), drifted, found)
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
        record["contradictions"] = {
            **asdict(found),
            "claims": len(found.claims),
            "conflicts": [{"key": conflict.key, **asdict(conflict)} for conflict in found.conflicts],
            "findings": [[conflict.key for conflict in finding.conflicts] for finding in found.findings],
            "possible": [{"key": conflict.key, **asdict(conflict)} for conflict in found.possible],
            "delta": found.delta,
        }
    return record | {"errors": failed}


def _print(session: Session, trouble: list[Trouble], drifted: DriftReport | None, found: ConflictReport | None) -> None:
    from ctxlab.storage.importing import describe_faults

    turns = session.turns
    say(f"{session.title} ({session.format}, {count(len(session.messages), 'message')}, {count(len(turns), 'turn')})")
    _print_trouble(trouble, turns)
    _print_drift(session, drifted, turns)
    _print_conflicts(found, turns)
    if faults := describe_faults(session):
        say(f"  Faults in the recording: {faults}")
    say()


def _print_trouble(trouble: list[Trouble], turns: list[int]) -> None:
    from ctxlab.core.trouble.finding import cost_in_words, trouble_in_words
    from ctxlab.workspace.wording import turn_of

    say(f"  Trouble: {trouble_in_words(trouble)}")
    for one in trouble:
        say(f"    Turn {turn_of(turns, one.place)}: {one.explanation} {cost_in_words(one)}".rstrip())
        for line in one.evidence:
            say(f"      {line}")


def _print_drift(session: Session, drifted: DriftReport | None, turns: list[int]) -> None:
    from ctxlab.core.trouble.finding import tasks_in_words
    from ctxlab.workspace.wording import drift_in_words, turn_of

    say(f"  Drift: {drift_in_words(drifted, turns) if drifted else 'NOT CHECKED.'}")
    if drifted is None:
        return
    for departure in drifted.departures:
        say(f"    Turn {turn_of(turns, departure.start)}: {departure.explanation}")
    if session.format == "decay" and drifted.points:
        last = drifted.points[-1]
        say(f"    Fingerprint: cumulative {last.score:.2f} ({last.level.value}), recent {last.recent:.2f}")
    for note in drifted.notes:
        say(f"    {note}")
    if drifted.tasks:
        say(f"  Tasks: {tasks_in_words(drifted.tasks)}")
        for task in drifted.tasks:
            say(f"    Turn {turn_of(turns, task.start)}: {task.title}")


def _print_conflicts(found: ConflictReport | None, turns: list[int]) -> None:
    from ctxlab.core.conflicts.report import grouped
    from ctxlab.workspace.wording import conflicts_in_words, pruning_in_words

    say(f"  Contradictions: {conflicts_in_words(found, turns) if found else 'NOT CHECKED.'}")
    if found is None:
        return
    for finding in found.findings:
        _print_finding(finding)
        say(f"      {pruning_in_words(finding)}")
    for note in found.notes:
        say(f"    {note}")
    if possible := grouped(found.possible):
        say("  Possible contradictions (less certain; nothing is pruned for them):")
        for finding in possible[:POSSIBLE_SHOWN]:
            _print_finding(finding)
        if len(possible) > POSSIBLE_SHOWN:
            say(f"    and {len(possible) - POSSIBLE_SHOWN:,} more")


def _print_finding(finding: ConflictGroup) -> None:
    from ctxlab.core.conflicts import TYPE_LABELS

    say(f"    {TYPE_LABELS[finding.conflicts[0].conflict_type]}, confidence {finding.confidence:.2f}")
    for claim in finding.history:
        say(f"      message {claim.source_turn}: {' '.join(finding.quote(claim).split())[:200]}")
