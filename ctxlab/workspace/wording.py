"""What was found in a session, in plain words."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence

from ctxlab.core.backends.llm import ProviderLLM
from ctxlab.core.billing.attribution import Profile
from ctxlab.core.conflicts import ConflictGroup, ConflictReport
from ctxlab.core.conflicts.edits import outdated_claims, unresolved
from ctxlab.core.conflicts.report import grouped
from ctxlab.core.drift import DriftReport
from ctxlab.core.model import Session
from ctxlab.core.text.wording import CERTAINTY_WORDS, count, dollars, first_few, name_messages
from ctxlab.workspace.checks import Kind, State
from ctxlab.workspace.settings import Settings


def turn_of(turns: Sequence[int], index: int) -> int:
    """The turn, from 1, whose reply is this message or the first after it. `turns` is `Session.turns`."""
    return max(1, min(bisect_left(turns, index) + 1, len(turns)))


def turns_in_words(turns: Sequence[int], indices: Iterable[int]) -> str:
    """The turns of these messages: a run, or the first few."""
    numbers = sorted({turn_of(turns, index) for index in indices})
    if len(numbers) > 2 and numbers[-1] - numbers[0] < len(numbers):
        return f"turns {numbers[0]:,} to {numbers[-1]:,}"
    return f"{'turn' if len(numbers) == 1 else 'turns'} {', '.join(first_few(numbers, 4))}"


def drift_in_words(report: DriftReport, turns: Sequence[int]) -> str:
    if report.departures:
        first = report.departures[0]
        back = "does not come back"
        if first.recovery is not None:
            back = f"comes back at turn {turn_of(turns, first.recovery)}"
        others = len(report.departures) - 1
        more = {0: "", 1: " 1 more onset follows."}.get(others, f" {others:,} more onsets follow.")
        return f"It leaves its opening subject at turn {turn_of(turns, first.start)} and {back}.{more}"
    if not report.complete:
        return "Drift could not be fully checked."
    if not any(point.measured for point in report.points):
        return "It is too short to show drift."
    return "No lasting drift was found."


def conflicts_in_words(report: ConflictReport, turns: Sequence[int]) -> str:
    possible = f" It holds {count(len(grouped(report.possible)), 'possible one')}." if report.possible else ""
    if not report.conflicts:
        if not report.complete:
            return f"Contradictions could not be fully checked.{possible}"
        return f"No likely contradiction was found among {count(len(report.claims), 'statement')}.{possible}"
    first = report.conflicts[0].claim_b.source_turn
    at = "the first at" if len(report.findings) > 1 else "at"
    where = f", {at} turn {turn_of(turns, first)}" if turns else ""
    partly = "" if report.complete else " The check is incomplete."
    return f"It holds {count(len(report.findings), 'likely contradiction')}{where}.{partly}"


def pruning_in_words(finding: ConflictGroup) -> str:
    """What `supersede` does about a likely finding."""
    chunks = finding.history[0].type == "rag_chunk"
    noun, done = "chunk" if chunks else "message", []
    if gone := outdated_claims(finding.conflicts):
        done.append(f"removes {'' if chunks else 'the statement in '}{name_messages(gone, noun)}")
    if kept := unresolved(finding.conflicts):
        stays = name_messages((conflict.outdated.source_turn for conflict in kept), noun)
        done.append(f"keeps {stays}, with a note to trust {noun} {kept[-1].current.source_turn}")
    return f"Pruning {', and '.join(done)}."


def unfinished_in_words(kind: Kind, state: State) -> str:
    """For a check that has no report to show."""
    subject, verb = ("Drift", "is") if kind == "drift" else ("Contradictions", "are")
    if state == "failed":
        return f"{subject} could not be checked."
    return f"{subject} {verb} {'not' if state == 'not run' else 'still being'} checked."


def sent_to_llm(judging: str) -> list[str]:
    """What goes to a chosen LLM. `judging` is its part in finding contradictions, if it has one."""
    sent = [
        "excerpts around an onset, when you ask for an explanation",
        "older messages and tool output, when you run summarize",
        "whole contexts, when you run Verify",
    ]
    if judging:
        what = "the text of the messages"
        if judging == "second_opinion":
            what = "the pairs of sentences that the local model suspects"
        sent.append(f"{what}, unasked, for every session that has been or will be opened, imported or watched")
    return sent


def privacy_in_words(settings: Settings, llm: ProviderLLM | None) -> str:
    if llm is None:
        return "No text leaves this machine."
    sent = sent_to_llm(settings.conflicts.llm_mode if settings.llm_judges else "")
    return f"Text goes to {llm.destination} ({llm.model}): {'; '.join(sent)}."


def bill_in_words(profile: Profile) -> str:
    if not profile.turns:
        return ""
    usd = dollars(profile.usd)
    sentences = [f"It would cost about {usd}; its log has no usage."]
    recorded = [turn for turn in profile.turns if turn.basis == "recorded"]
    if recorded or profile.certainty != "estimated":
        misses = sum(bool(turn.missed_tokens) for turn in recorded)
        cost = f"It cost {CERTAINTY_WORDS[profile.certainty]}{usd}"
        sentences = [f"{cost}, and missed the cache on {count(misses, 'turn')}." if misses else f"{cost}."]
    if tools := profile.make_up.get("tool", [0])[-1]:
        sentences.append(f"Tool calls and output fill {tools / profile.prompts[-1]:.0%} of the last prompt.")
    return " ".join(sentences)


def turn_in_words(profile: Profile, number: int) -> str:
    turn, tokens = profile.turns[number - 1], profile.prompts[number - 1]
    usd = dollars(turn.usd)
    if turn.basis == "unbilled":
        return f"No usage was recorded for this turn. Its prompt was about {tokens:,} tokens."
    if turn.basis == "simulated":
        return f"By an estimate, a prompt of {tokens:,} tokens and a cost of {usd}."
    usd = f"about {usd}" if turn.estimated else usd
    miss = f" It missed the cache ({turn.miss})." if turn.missed_tokens else ""
    return f"A prompt of {tokens:,} tokens, {turn.usage.cache_read:,} of them cached, and a cost of {usd}.{miss}"


def decay_in_words(session: Session, report: DriftReport) -> str:
    """A `.decay` file holds few messages, so what it can say is its latest score."""
    state, last = session.meta.get("decay", {}), report.points[-1]
    seen = (
        f"Its app has made {count(state.get('total_turns', 0), 'call')} in "
        f"{count(state.get('session_count', 0), 'run')}."
    )
    if not state.get("context_frozen", True):
        return f"{seen} It has no fingerprint yet: that takes five messages, and until then every score is 1."
    level = last.level.value.replace("_", " ")
    return (
        f"{seen} The latest reply scores {last.score:.2f} against the fingerprint ({level}), and {last.recent:.2f} "
        "against the checkpoint."
    )
