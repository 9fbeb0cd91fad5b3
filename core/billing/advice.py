"""What would save most, with the setting or command that does it in each agent.

A change that an agent gives its user no way to make has no entry here, and is not ranked.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from ctxlab.core.billing.ledger import SYSTEM_PROMPT, CacheMiss, Ledger
from ctxlab.core.billing.prompt_cache import FIVE_MINUTES, HOUR
from ctxlab.core.text.wording import count, first_few

TITLE_LENGTH = 40
OWN_APP = None
AGENT_NAMES = {OWN_APP: "your app", "claude-code": "Claude Code", "codex": "Codex", "pi": "pi"}
_STEPS: dict[str, dict[str | None, str]] = {
    "one-hour": {
        "claude-code": "Set CLAUDE_CODE_PROMPT_CACHE_TTL=1h.",
        "pi": "Set PI_CACHE_RETENTION=long.",
        OWN_APP: 'Add "ttl": "1h" to each cache_control mark.',
    },
    "five-minute": {
        "claude-code": "Set CLAUDE_CODE_PROMPT_CACHE_TTL=5m.",
        "pi": "Unset PI_CACHE_RETENTION.",
        OWN_APP: 'Remove "ttl": "1h" from each cache_control mark.',
    },
    "changed prefix": {
        OWN_APP: "Keep the system prompt, the tools and their order fixed, and put dates and ids at the end.",
    },
    "no caching": {
        "claude-code": "Unset DISABLE_PROMPT_CACHING, and check that your gateway passes cache_control on.",
        OWN_APP: 'Add "cache_control": {"type": "ephemeral"} to the last block of each request.',
    },
    "tools": {
        "claude-code": "Name them in --disallowedTools, or run `claude mcp remove SERVER`.",
        "codex": "List them under disabled_tools for their server in config.toml.",
        OWN_APP: "Leave them out of `tools`.",
    },
    "prune": {
        "claude-code": "Run `ctxlab proxy --upstream https://api.anthropic.com --prune {spec}`, and set "
        "ANTHROPIC_BASE_URL to the address that it prints. `ctxlab claude-code install` prunes without a proxy.",
        "codex": "Run `ctxlab proxy --upstream https://api.openai.com --prune {spec}`, and set base_url in "
        "config.toml to the address that it prints.",
        "pi": "Run `ctxlab proxy --upstream URL --prune {spec}`, and set the provider's baseUrl in models.json to it.",
        OWN_APP: 'Pass the messages through ctxlab.Pruner("{spec}"), or run `ctxlab proxy --prune {spec}`.',
    },
}


class Saving(Struct, frozen=True):
    """One change and its estimated saving. Each is worked out alone, so they do not add up."""

    kind: Literal["misses", "lifetime", "prune", "tools"]
    usd: float
    action: str
    evidence: str
    spec: str | None = None
    agent: str | None = None
    how: str = ""  # the setting or command; empty if the agent has none


def steps_for(change: str, agent: str | None) -> str:
    """Return the setting or command for a change, or an empty string if the agent offers none."""
    return _STEPS[change].get(agent, "")


def agent_name(agent: str | None) -> str:
    return AGENT_NAMES.get(agent) or str(agent)


def savings_for(
    agent: str | None, ledgers: Sequence[tuple[Ledger, float]], misses: Sequence[CacheMiss]
) -> Iterator[Saving]:
    """Yield the savings that need no replay.

    Args:
        agent: The agent that all these sessions ran in.
        ledgers: Each ledger, with the share of its spend that the report covers.
        misses: Their cache misses.
    """
    where = f"in {agent_name(agent)}"
    for cause, action, why in (
        ("changed prefix", "Keep the start of the prompt the same", "missed a cache that should have been warm"),
        ("no caching", "Turn prompt caching on", "repeated the last prompt at the full price"),
    ):
        if found := [miss for miss in misses if miss.cause == cause]:
            sessions = count(len({miss.session_id for miss in found}), "session")
            usd, evidence = sum(miss.usd for miss in found), f"{count(len(found), 'turn')} in {sessions} {why}."
            yield Saving("misses", usd, f"{action} {where}", evidence, None, agent, steps_for(cause, agent))
    # A lifetime is set for a whole app, so the sessions that would lose by it count too. Subagents have their own.
    main = [(one, share) for one, share in ledgers if one.lifetime and not one.origin.is_subagent]
    for lifetime, own, other in ((FIVE_MINUTES, "five-minute", "one-hour"), (HOUR, "one-hour", "five-minute")):
        if on_it := [(one, share) for one, share in main if one.lifetime == lifetime]:
            savings = [share * one.other_lifetime_saving for one, share in on_it]
            others = {one.project for one, _ in main if one.lifetime != lifetime}
            names = ", ".join(first_few(list(dict.fromkeys(_place(one, others) for one, _ in on_it)), 5))
            evidence = f"It applies to {count(len(savings), 'session')} on the {own} cache: {names}."
            if others:
                evidence += " Set it only there."
            if dearer := sum(saving < 0 for saving in savings):
                evidence += f" {dearer:,} would cost more."
            action = f"Use the {other} cache {where}"
            yield Saving("lifetime", sum(savings), action, evidence, None, agent, steps_for(other, agent))
    if unused := unused_tools(ledgers):
        action = f"Stop sending {count(len(unused), 'unused tool')} {where}"
        evidence = f"Never called: {', '.join(first_few([name for name, _ in unused.most_common()], 8))}."
        yield Saving("tools", unused.total(), action, evidence, None, agent, steps_for("tools", agent))


def _place(one: Ledger, other_projects: Container[str | None]) -> str:
    """Name a session by its project, unless that does not tell it from the others."""
    return one.project if one.project and one.project not in other_projects else f'"{one.title[:TITLE_LENGTH]}"'


def unused_tools(ledgers: Sequence[tuple[Ledger, float]]) -> Counter[str]:
    """Return what each tool's definition cost, for the tools that none of these sessions called."""
    unused: Counter[str] = Counter()
    for one, share in ledgers:
        if one.opening:
            unused.update({name: share * usd for name, usd in one.opening.items()})
    for name in {SYSTEM_PROMPT}.union(*(one.tools_called for one, _ in ledgers)) if unused else ():
        del unused[name]
    return unused
