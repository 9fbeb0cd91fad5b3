"""A Claude Code log that the plug-in compacted, as version 2.1.358 writes one."""

import json

import pytest

import ctxlab
from ctxlab.core.billing.ledger import ledger
from ctxlab.core.billing.prices import Pricing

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


@pytest.mark.parametrize(
    ("compaction", "saved"),
    [
        # Without it, 110,000 tokens are read twice. With it, 20,000 are written, and 10,000 and 30,000 read.
        ([NOTICE, BOUNDARY, *KEPT], 220 * 0.3 - (20 * 3.75 + 40 * 0.3)),
        # Without it, a summary reads 110,000 and writes 4,000, and each later prompt is 5,000 smaller.
        ([BOUNDARY, *KEPT], 110 * 0.3 + 4 * 15 - 5 * 3.75 - 5 * 0.3),
        ([BOUNDARY, SUMMARY], None),
    ],
    ids=["between turns", "asked for", "Claude Code's own"],
)
def test_the_saving_is_against_what_claude_code_would_have_done(tmp_path, compaction, saved):
    records = [PROMPT, reply(0, 10_000), PROMPT, reply(10_000, 100_000), *compaction]
    records += [PROMPT, reply(10_000, 20_000), PROMPT, reply(30_000, 1000)]
    links = ({"uuid": f"u{n}", "parentUuid": f"u{n - 1}", "sessionId": "s"} for n in range(len(records)))
    (log := tmp_path / "log.jsonl").write_text(
        "\n".join(json.dumps(a | b) for a, b in zip(records, links, strict=True))
    )
    (session,) = ctxlab.load(log)
    assert len(session.turns) == 4
    assert ledger(session, Pricing()).pruning_saved_usd == (saved and pytest.approx(saved / 1000))
