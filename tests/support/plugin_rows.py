"""A conversation as Claude Code 2.1.358 hands it to a plug-in, and the log that it then writes."""

import json

from tests.support.chats import bulk

MODEL = "claude-opus-5-6"


def row(role, text="", uses=(), **more):
    return {"role": role, "text": text, "toolUses": list(uses), **more}


def rows_of(rounds, lines=200):
    rows = [row("user", "Review the modules.")]
    for number in range(rounds):
        use = {"tool_use_id": f"t{number}", "tool": "Read", "input": {"file_path": f"src/{number}.py"}}
        result = {"tool_use_id": f"t{number}", "text": bulk(number, lines), "isError": False}
        rows += [row("assistant"), row("assistant", "Next."), row("assistant", uses=[use])]  # thinking has no text
        rows.append(row("user", toolResults=[result]))
    return [*rows, row("assistant", "All reviewed."), row("user", "")]


NOTICE = {"type": "system", "subtype": "informational", "content": "ctxlab: Compacted between turns: ~9 became ~2."}
BOUNDARY = {"type": "system", "subtype": "compact_boundary", "compactMetadata": {"trigger": "manual"}}
PROMPT = {"type": "user", "message": {"role": "user", "content": "Go on."}}
SUMMARY = {"type": "user", "isCompactSummary": True, "message": {"role": "user", "content": "So far, so good."}}


def reply(read, write, model="claude-sonnet-4-5"):
    usage = {
        "input_tokens": 0,
        "output_tokens": 0,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": write,
    }
    body = {"id": f"m{read}-{write}", "role": "assistant", "model": model, "content": "Done.", "usage": usage}
    return {"type": "assistant", "message": body}


KEPT = [PROMPT, reply(0, 0, "<synthetic>")]


def write_log(log, *compaction):
    """Two turns, these records of a compaction, and two more turns."""
    records = [PROMPT, reply(0, 10_000), PROMPT, reply(10_000, 100_000), *compaction]
    records += [PROMPT, reply(10_000, 20_000), PROMPT, reply(30_000, 1000)]
    links = ({"uuid": f"u{n}", "parentUuid": f"u{n - 1}", "sessionId": "s"} for n in range(len(records)))
    log.write_text("\n".join(json.dumps(a | b) for a, b in zip(records, links, strict=True)))
    return log
