"""`prune` and `strategies`."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctxlab.cli.common import Db, open_workspace, read_sessions, say, warn
from ctxlab.core.errors import SpecError
from ctxlab.core.text.secrets import MASK
from ctxlab.core.text.wording import count, first_few

if TYPE_CHECKING:
    from ctxlab.core.model import Session

CHOICES_SHOWN = 20


def prune(
    path: Annotated[Path, typer.Argument(help="A transcript, or an id from `ctxlab list`. It is never changed.")],
    target: Annotated[str | None, typer.Option(help="Cut it to this size: a share, as in 50%, or tokens.")] = None,
    spec: Annotated[str | None, typer.Option("--strategy", "-s", help="A spec; see `ctxlab strategies`.")] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="A new file. Default: standard output.")] = None,
    fork: Annotated[
        bool, typer.Option("--fork", help="Write it beside the agent's log as a new session, ready to resume.")
    ] = False,
    to: Annotated[
        str | None, typer.Option(help="openai-chat, anthropic, markdown... Default: its own format, if it is written.")
    ] = None,
    pin: Annotated[list[int] | None, typer.Option(help="The index of a message that must stay.")] = None,
    audit: Annotated[Path | None, typer.Option(help="Write the audit to this new .json or .csv file.")] = None,
    drop_block: Annotated[
        bool, typer.Option("--drop-block", help='Your requests set prefix_mismatch_behavior="drop_block".')
    ] = False,
    choice: Annotated[
        str | None, typer.Option("--session", help="Of several sessions, the number (from 1) or id of the one to take.")
    ] = None,
    redact: Annotated[
        bool, typer.Option("--redact", help="Mask keys, tokens and passwords in what is written.")
    ] = False,
    db: Db = None,
) -> None:
    """Prune a session as it stands after its last message, and write the result."""
    from ctxlab.core.formats.export import forking, writing
    from ctxlab.core.pruning.inputs import pinned_ids
    from ctxlab.core.strategies.spec import parse_spec
    from ctxlab.workspace import exports

    spec = "+".join(filter(None, (spec, target and f"compact:target={_size(target)}")))
    if not spec:
        raise SpecError("Say how to prune: --target 50%, or --strategy with a spec from `ctxlab strategies`.")
    parse_spec(spec)
    if fork and (out or to or redact or choice):
        raise SpecError("--fork writes the agent's own kind of log, so it takes no --out, --to, --redact or --session.")
    for new in filter(None, (out, audit)):
        writing.check_new(new)
    found = read_sessions([path], db)
    sessions = writing.without_inline(found, to) if choice is None else [_chosen(found, choice, path)]
    if len(sessions) > 1 and (pin or audit):
        raise SpecError(f"{path}: --pin and --audit are for one session. {_choices(found)}")
    with open_workspace(db) as workspace:
        results = [
            workspace.replays.prune(
                session, spec, pinned_ids(pin, len(session.messages), session), "drop_block" if drop_block else "auto"
            )
            for session in sessions
        ]
    pruned = [session for session, _ in results]
    try:
        file = writing.write(pruned, to)
    except writing.OneSessionError as error:
        raise SpecError(f"{path}: {error} {_choices(found)}") from None
    if redact:
        file = exports.redacted(file)
        found_secrets = count(file.count(MASK.encode()), "secret")
        warn(f"Masked {found_secrets}. Patterns miss some, so read the file before you share it.")
    if fork:
        forked, command = forking.fork(pruned[0], Path(sessions[0].source))
        say(f"Wrote {forked}. The original is unchanged. To go on, run this in the project's folder:\n{command}")
    elif out is None:
        sys.stdout.buffer.write(file)
        sys.stdout.buffer.flush()
    else:
        writing.write_new(out, file)
    own, written = pruned[0].format, writing.default_format(pruned[0])
    if to is None and written != own:
        warn(f"The {own} format is only read, so this is written as {written}. Choose another with --to.")
    if audit is not None:
        edits, is_csv = results[0][1], audit.suffix.lower() == ".csv"
        file = exports.audit_csv(edits) if is_csv else exports.as_json(edits).encode()
        writing.write_new(audit, exports.redacted(file) if redact else file)
    for session, (result, done) in zip(sessions, results, strict=True):
        change = f"{abs(done.reduction):.0%} {'more' if done.reduction < 0 else 'fewer'}"  # repair can add some
        warn(
            f"{session.title}: {count(done.messages_before, 'message')} and ~{done.tokens_before:,} tokens became "
            f"{done.messages_after:,} and ~{done.tokens_after:,} ({change} tokens)."
        )
        if session.compactions and not result.compactions:
            warn("The messages that the recording had already compacted away are left out.")
        for note in done.notes:
            warn(note)
    if choice is None and len(sessions) < len(found) and pruned[0].messages != sessions[0].messages:
        warn(f"A pruned log leaves out its inline subagents, which can be pruned on their own. {_choices(found)}")


def _size(target: str) -> float:
    """Read "50%", "0.5", "40000", "40,000" or "40k"."""
    found = re.fullmatch(r"(\d*\.?\d+) ?([%k]?)", re.sub(r"(?<=\d)[,_](?=\d{3})", "", target.strip().lower()))
    size = float(found[1]) * {"%": 0.01, "k": 1000, "": 1}[found[2]] if found else 0
    if not found or not size or (found[2] == "%" and size >= 1):
        raise SpecError(f"--target {target} is no size. Give a share under 100%, as in 50%, or tokens, as in 40000.")
    if not found[2] and 1 <= size <= 100:
        raise SpecError(f"--target {target} is too few tokens. For a share, write 50% or 0.5.")
    return size


def _chosen(sessions: list[Session], choice: str, path: Path) -> Session:
    for number, session in enumerate(sessions, 1):
        if choice in (str(number), session.id):
            return session
    raise SpecError(f"{path} has no session {choice!r}. {_choices(sessions)}")


def _choices(sessions: list[Session]) -> str:
    lines = [f"{number}  {one.id}  {one.title}" for number, one in enumerate(sessions, 1)]
    return "\n  ".join(["Choose one with --session:", *first_few(lines, CHOICES_SHOWN)])


def strategies() -> None:
    """List the strategies and their parameters. Chain them with +, as in dedupe+window:budget=32000."""
    from ctxlab.core.pruning.strategy import format_value
    from ctxlab.core.strategies import registry
    from ctxlab.core.strategies.spec import parameters, summary

    for name, strategy in registry.strategies().items():
        say(f"{name}: {summary(strategy)}")
        for parameter in parameters(strategy):
            say(f"    {f'{parameter.name}={format_value(parameter.default)}':<24}{parameter.description}")
