"""What the proxy says of each call, and of a whole run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ctxlab.core import formats
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.billing.reconcile import ledgers_of
from ctxlab.core.billing.report import cost_report
from ctxlab.core.replay.corpus import Runner
from ctxlab.core.replay.savings import SPECS
from ctxlab.core.text.wording import count, dollars, percent
from ctxlab.live.pruning import Outcome
from ctxlab.storage.journal import RecordedCall

MOST_JOURNALS = 10  # the newest are summed up at exit; replaying a long one takes seconds
REASONS: dict[Outcome, str] = {
    "no cut": "there was too little to cut, or no cut would have paid for rewriting the cache",
    "waiting": "the model binds its thinking, so edits waited for the tool loop to end. See --long-loops",
    "joined": "the tool loop had begun unpruned, so pruning waited for the next prompt",
    "held": "the provider holds the history, as with previous_response_id",
    "refused": "the provider had refused a pruned request of that conversation",
    "fault": "pruning failed. See the warnings above",
}


def call_line(call: RecordedCall) -> str:
    """It holds figures and the model's name, and no text of the conversation."""
    usage, audit = call.usage, call.audit or {}
    said = ["no usage was reported"]
    if usage and usage.prompt:
        said = [f"{usage.prompt:,} tokens in, {percent(usage.cache_read / usage.prompt)} cached, {usage.output:,} out"]
    if (cut := audit.get("tokens_before", 0) - audit.get("tokens_after", 0)) > 0:
        said.append(f"pruning cut ~{cut:,}")
    if call.partial:
        said.append("cut short")
    return f"{(call.model or call.provider)[:60]}: {'; '.join(said)}"


def failure_line(status: int) -> str:
    """The error's own text is left out, since it may quote the request or a key."""
    return f"The provider answered a call with HTTP {status}. The error was passed on, and the call is not recorded."


def run_summary(paths: Sequence[Path], pruned: bool) -> Iterator[str]:
    """The recorded bill of the newest of these journals and, if nothing was pruned, what a spec would have saved."""
    newest = sorted((path for path in paths if path.is_file()), key=lambda path: path.stat().st_mtime)[-MOST_JOURNALS:]
    sessions = [session for path in newest for session in formats.read(path)]
    if not sessions:
        return
    pricing = Pricing()
    report = cost_report(ledgers_of(sessions, pricing))
    yield f"{'Of the newest conversations, ' if len(newest) < len(paths) else ''}{report.sentence}"
    yield from map(str, report.notes)
    for summary in () if pruned else Runner(pricing).compare(sessions, SPECS, detail=False).summaries:
        saved = summary.unpruned_cost_usd - summary.net_cost_usd
        change = f"saved about {dollars(saved)}" if saved >= 0 else f"cost about {dollars(-saved)} more"
        yield (
            f"--prune {summary.strategy} would have sent {percent(summary.relative_tokens)} of the tokens and {change},"
            " counting the cache and reading again what was cut."
        )


def why_unpruned(outcomes: Counter[Outcome]) -> Iterator[str]:
    """How many requests were pruned, and why the others were not."""
    if not outcomes:
        yield "Nothing was pruned: no request came in Anthropic Messages, OpenAI chat or OpenAI Responses."
        return
    requests = count(outcomes.total(), "request")
    yield (
        f"{outcomes['pruned']:,} of {requests} pruned." if outcomes["pruned"] else f"Nothing was pruned, in {requests}."
    )
    for outcome, number in outcomes.most_common():
        if outcome in REASONS:
            yield f"{number:,} went whole because {REASONS[outcome]}."
