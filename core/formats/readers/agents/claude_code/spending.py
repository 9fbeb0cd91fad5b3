"""What a Claude Code log says about money apart from its replies: subagents' calls, its own total, its tools."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from ctxlab.core.model import ExtraCall, Session
from ctxlab.core.providers.usage import as_dollars, response_usage, usage_of, with_terms
from ctxlab.core.text.json_values import Record, as_count, as_dict, as_list, as_name, as_text
from ctxlab.core.text.times import as_time
from ctxlab.core.text.tokens import text_tokens, tools_tokens


def with_spending(session: Session) -> Session:
    """Add the calls that are no turn, the subagents that the session started, and its opening prompt's sizes."""
    records = [slot for slot in session.raw if type(slot) is dict]
    in_progress_lines: set[str] = set()
    end = next((message.time for message in reversed(session.messages) if message.time), None)
    calls = [*_subagent_calls(records, in_progress_lines), *_totals(records, end)]
    results = (as_dict(line.get("toolUseResult")) for m in session.messages if m.role == "tool" for line in m.raw)
    started = {agent for result in results if (agent := as_name(result.get("agentId")))}
    meta: dict[str, Any] = {"subagents": sorted(started - in_progress_lines)}
    shapes = [as_dict(record.get("shape")) for record in records if record.get("type") == "api-request-shape"]
    if shapes:  # titles and other small requests have shapes too, with fewer tools
        shape = max(shapes, key=lambda shape: len(as_list(shape.get("tools"))))
        system = "\n".join(as_text(as_dict(block).get("text")) for block in as_list(shape.get("system")))
        tools = [tool for tool in map(as_dict, as_list(shape.get("tools"))) if not tool.get("defer_loading")]
        meta["system_tokens"] = text_tokens(system)
        meta["tool_tokens"] = {as_text(tool.get("name")): tools_tokens([tool]) for tool in tools}
    meta = {key: value for key, value in meta.items() if value}
    return replace(session, meta={**session.meta, **meta}).with_extra_calls(calls)


def _subagent_calls(records: Iterable[Record], agents: set[str]) -> Iterable[ExtraCall]:
    """Read the replies that `progress` lines report, and add their agents' ids to `agents`."""
    calls: dict[tuple[Any, ...], ExtraCall] = {}
    for record in records:
        data = as_dict(record.get("data")) if record.get("type") == "progress" else {}
        line = as_dict(data.get("message"))
        body = as_dict(line.get("message"))
        if body and (usage := response_usage(body)):
            agents.add(as_text(data.get("agentId")))
            key = usage.id or as_text(line.get("uuid")), usage.prompt  # each block of a reply repeats its usage
            if key not in calls or usage.output >= calls[key].usage.output:
                time = as_time(line.get("timestamp") or record.get("timestamp"))
                calls[key] = ExtraCall("subagent", replace(usage, model=as_name(body.get("model"))), time)
    return calls.values()


def _totals(records: Sequence[Record], time: float | None) -> Iterator[ExtraCall]:
    """Read the running total. It carries on after a resume, and a fall means that it was started afresh."""
    states = [record for record in records if record.get("type") == "cost-state"]
    spent = [as_dollars(state.get("totalCostUSD")) or 0.0 for state in states]
    for state, usd, next_usd in zip(states, spent, [*spent[1:], -1.0], strict=False):
        if next_usd >= usd:
            continue
        for model, counts in as_dict(state.get("modelUsage")).items():
            counts = as_dict(counts)
            read, write = as_count(counts.get("cacheReadInputTokens")), as_count(counts.get("cacheCreationInputTokens"))
            prompt = as_count(counts.get("inputTokens")) + read + write
            own_usd = None if state.get("hasUnknownModelCost") else counts.get("costUSD")
            if usage := with_terms(usage_of(prompt, counts.get("outputTokens"), read, write), agent_usd=own_usd):
                yield ExtraCall("total", replace(usage, model=model.partition("[")[0]), time)
