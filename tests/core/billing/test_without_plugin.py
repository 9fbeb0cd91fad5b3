"""A Claude Code log that the plug-in compacted, as version 2.1.358 writes one."""

import pytest

import ctxlab
from ctxlab.core.billing.ledger import ledger
from ctxlab.core.billing.prices import Pricing
from tests.support.plugin_rows import BOUNDARY, KEPT, NOTICE, SUMMARY, write_log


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
    (session,) = ctxlab.load(write_log(tmp_path / "log.jsonl", *compaction))
    assert len(session.turns) == 4
    assert ledger(session, Pricing()).pruning_saved_usd == (saved and pytest.approx(saved / 1000))
