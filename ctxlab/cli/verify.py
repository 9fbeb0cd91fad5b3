"""`verify`."""

from __future__ import annotations

import shutil
import sys
import textwrap
from itertools import zip_longest
from typing import TYPE_CHECKING, Annotated

import typer

from ctxlab.cli.common import (
    AsJson,
    Db,
    OwnPrice,
    Paths,
    Questions,
    open_workspace,
    pricing_of,
    print_table,
    printable,
    progress_bar,
    questions_for,
    read_sessions,
    say,
    warn,
)
from ctxlab.core.errors import SpecError
from ctxlab.core.text.wording import dollars
from ctxlab.core.verify import USUAL_CAP, USUAL_TURNS

if TYPE_CHECKING:
    from ctxlab.core.verify.report import AnswerPair, Verification

LINES_SHOWN = 12  # of each reply


def verify(
    paths: Paths,
    llm: Annotated[str, typer.Option(metavar="PROVIDER:MODEL", help="The model to ask: anthropic, openai or ollama.")],
    spec: Annotated[str, typer.Option("--strategy", "-s", help="A spec; see `ctxlab strategies`.")] = "distill",
    questions: Questions = None,
    turns: Annotated[int, typer.Option(min=1, help="How many turns or questions to ask, twice each.")] = USUAL_TURNS,
    max_spend: Annotated[float, typer.Option(min=0, help="The most dollars that this run may spend.")] = USUAL_CAP,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="Pass over turns with a longer prompt.")] = None,
    price: OwnPrice = None,
    show: Annotated[int, typer.Option(min=0, help="How many turns to print side by side.")] = 3,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Send without asking first.")] = False,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Ask your own model for its next step with the whole context and the pruned one. No tool is run."""
    from msgspec.structs import asdict

    from ctxlab.core.backends.llm import make_llm
    from ctxlab.core.strategies.spec import parse_spec
    from ctxlab.core.verify.asking import able_to_verify
    from ctxlab.workspace import exports

    parse_spec(spec)
    asked = able_to_verify(make_llm(llm))
    with open_workspace(db) as workspace:
        pricing = pricing_of(workspace.settings.pricing, None, price)
        sessions = read_sessions(paths, db)
        own = questions_for(sessions, questions)
        with progress_bar() as progress:
            trial = workspace.verifying.trial(sessions, spec, asked, turns, max_tokens, pricing, progress, own)
        for note in trial.notes:
            warn(note)
        if statement := trial.statement(max_spend):
            warn(statement)
            if not yes and not _agrees():
                raise SpecError("Nothing was sent. Answer y, or pass --yes.")
        with progress_bar() as progress:
            result = trial.run(max_spend, progress)
    for line in (*result.notes[len(trial.notes) :], *result.problems):
        warn(line)
    if as_json:
        found = {"headline": result.headline, "complete": result.complete, "harmless": result.harmless}
        print(exports.as_json(found | asdict(result)), end="")
    else:
        _print(result, show)
    if not result.complete:
        raise typer.Exit(1)


def _agrees() -> bool:
    print("Send them? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _print(result: Verification, show: int) -> None:
    from ctxlab.core.verify.report import CAVEAT, HEADER

    say(f"{result.headline} This run cost {dollars(result.spent_usd)}.")
    if not result.pairs:
        return
    say()
    print_table(HEADER, (difference.row for difference in result.differences))
    for pair in result.most_telling[:show]:
        _print_pair(pair)
    say(f"\n{CAVEAT}")


def _print_pair(pair: AnswerPair) -> None:
    from ctxlab.core.verify.report import REPLIES

    width = max(20, (shutil.get_terminal_size().columns - 4) // 3)
    say(f"\n{pair.heading}")
    replies = pair.recorded, pair.whole.text, pair.pruned.text
    columns = [textwrap.wrap(printable(text), width, max_lines=LINES_SHOWN) for text in replies]
    print_table(REPLIES, zip_longest(*columns, fillvalue=""), left=3)
