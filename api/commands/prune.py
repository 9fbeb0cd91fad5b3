"""`prune` and `strategies`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from ctxlab.commands.common import Db, open_workspace, read_sessions, say, warn
from ctxlab.core.errors import FormatError, SpecError
from ctxlab.core.words import count


def prune(
    path: Annotated[Path, typer.Argument(help="A transcript. It is never changed.")],
    spec: Annotated[str, typer.Option("--strategy", "-s", help="A spec; see `ctxlab strategies`.")],
    out: Annotated[Path | None, typer.Option("--out", "-o", help="A new file. Default: standard output.")] = None,
    to: Annotated[str | None, typer.Option(help="openai-chat, anthropic, markdown... Default: its own format.")] = None,
    pin: Annotated[list[int] | None, typer.Option(help="The index of a message that must stay.")] = None,
    audit: Annotated[Path | None, typer.Option(help="Write the audit to this new .json or .csv file.")] = None,
    drop_block: Annotated[
        bool, typer.Option("--drop-block", help='Your requests set prefix_mismatch_behavior="drop_block".')
    ] = False,
    db: Db = None,
) -> None:
    """Prune a session as it stands after its last message, and write the result."""
    from ctxlab import exports
    from ctxlab.core import formats
    from ctxlab.core.strategies.spec import parse_spec
    from ctxlab.inputs import pinned_ids

    parse_spec(spec)
    for target in (out, audit):
        if target is not None and target.exists():
            raise FormatError(f"{target} already exists, and an export never replaces a file. Choose another name.")
    sessions = read_sessions([path])
    if len(sessions) > 1 and (pin or audit):
        raise SpecError(f"{path} holds {len(sessions)} sessions, and --pin and --audit are for one.")
    with open_workspace(db) as workspace:
        results = [
            workspace.replays.prune(
                session, spec, pinned_ids(pin, len(session.messages), session), "drop_block" if drop_block else "auto"
            )
            for session in sessions
        ]
    pruned = [session for session, _ in results]
    if out is None:
        sys.stdout.buffer.write(formats.write(pruned, to))
        sys.stdout.buffer.flush()
    else:
        formats.export(pruned, out, to)
    if audit is not None:
        found = results[0][1]
        formats.write_new(
            audit, exports.audit_csv(found) if audit.suffix == ".csv" else exports.as_json(found).encode()
        )
    for session, (result, done) in zip(sessions, results, strict=True):
        warn(
            f"{session.title}: {count(done.messages_before, 'message')} and ~{done.tokens_before:,} tokens became "
            f"{done.messages_after:,} and ~{done.tokens_after:,} ({done.reduction:.0%} fewer tokens)."
        )
        if session.compactions and not result.compactions:
            warn("The messages that the recording had already compacted away are left out.")
        for note in done.notes:
            warn(note)


def strategies() -> None:
    """List the strategies and their parameters. Chain them with +, as in dedupe+window:budget=32000."""
    from ctxlab.core.strategies import registry
    from ctxlab.core.strategies.parameters import parameters, summary
    from ctxlab.core.strategies.spec import format_value

    for name, strategy in registry.strategies().items():
        say(f"{name}: {summary(strategy)}")
        for parameter in parameters(strategy):
            say(f"    {f'{parameter.name}={format_value(parameter.default)}':<24}{parameter.description}")
