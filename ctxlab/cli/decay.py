"""contextdecay's commands: `check`, `status` and `reset`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctxlab.cli.common import AsJson, printable, say, warn
from ctxlab.core.errors import FormatError, StoreError

if TYPE_CHECKING:
    from ctxlab.core.formats.readers.decay import DecayState
    from ctxlab.storage.decay import DecayFile

DEFAULT_FILE = Path("context.decay")
PREVIEW_CHARS = 100

FileOption = Annotated[Path, typer.Option("--file", help="The .decay file.")]


def check(
    file: FileOption = DEFAULT_FILE,
    explain: Annotated[
        bool | None,
        typer.Option(
            "--explain/--no-explain",
            help="Send excerpts to Anthropic for an explanation, or give none. By default it is worked out locally.",
            show_default=False,
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score the latest reply in a .decay file, and move its checkpoint there."""
    from dataclasses import asdict
    from functools import partial

    from ctxlab.core.backends.embedding import ENGLISH_EMBEDDING
    from ctxlab.core.backends.llm import ask, make_llm
    from ctxlab.core.drift import explain_change
    from ctxlab.core.drift.fingerprint import DEFAULT_THRESHOLD
    from ctxlab.detector.scores import DecayScorer, explain_through
    from ctxlab.detector.state import after_check
    from ctxlab.live.failures import logged

    decay, state = _open(file)
    explainer = explain_through(partial(ask, make_llm("anthropic"))) if explain else explain_change
    checker = DecayScorer(ENGLISH_EMBEDDING, DEFAULT_THRESHOLD)
    report = checker.report(state, {}, None if explain is False else explainer)
    if state.context_frozen:
        vectors = checker.vectors(state)
        with logged(f"move the checkpoint in {file}"), decay.locked():
            if latest := decay.read():
                decay.write(after_check(latest, state, vectors))
    else:
        warn(f"{file} has no fingerprint yet, so there is nothing to compare and the scores are 1.")
    summary = f"{report}\n  alignment  : {report.alignment:.3f}"
    say(json.dumps(asdict(report), indent=2) if as_json else printable(summary, "?"))


def status(file: FileOption = DEFAULT_FILE) -> None:
    """Show what a .decay file holds. It loads no model and changes nothing."""
    decay, state = _open(file)
    context, journal = " ".join(state.original_text.split()), decay.journal
    rows = {
        "File": file,
        "Sessions": state.session_count,
        "Total turns": state.total_turns,
        "Fingerprinted": state.context_frozen,
        "Context": f"{context[:PREVIEW_CHARS]}..." if len(context) > PREVIEW_CHARS else context or "none yet",
        "Journal": f"{journal.name} ({journal.stat().st_size:,} bytes)" if journal.exists() else "none",
    }
    for name, value in rows.items():
        say(printable(f"{name:<13}: {value}", "?"))


def reset(
    file: FileOption = DEFAULT_FILE,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Delete the journal too, without asking.")] = False,
) -> None:
    """Delete a .decay file, so that its app begins a new fingerprint."""
    from ctxlab.storage.decay import DecayFile

    decay = DecayFile(file)
    with _named(file):
        present = [path for path in (decay.path, decay.journal) if path.exists()]
        if not present:
            raise StoreError(f"{file}: There is no such file.")
        if decay.path.suffix != ".decay":
            decay.read()  # a slip of the hand must not delete a file of another kind
        question = f"Delete the journal {decay.journal.name} too? It holds the recorded conversations."
        journal = decay.journal in present and (yes or typer.confirm(question, err=True))
        decay.delete(journal=journal)
    for path in present:
        say(f"{'Kept' if path.exists() else 'Deleted'} {path}")


def _open(file: Path) -> tuple[DecayFile, DecayState]:
    from ctxlab.storage.decay import DecayFile

    decay = DecayFile(file)
    with _named(file):
        state = decay.read()
    if state is None:
        raise FormatError(f"{file}: There is no such file. Name your app's .decay file with --file.")
    return decay, state


@contextmanager
def _named(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"{file}: {error.strerror or error}.") from error
