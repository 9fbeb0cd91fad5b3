from ctxlab.core.conflicts import Claim
from ctxlab.core.conflicts.chunks import chunk_statements, echoes
from ctxlab.core.conflicts.judge import Verdict
from ctxlab.core.conflicts.pairs import Pair


def test_a_conflict_extends_to_the_chunks_that_take_one_side():
    chunks = [
        "The bridge opened in 1902.",
        "The bridge opened in 1885.",
        "Trams have crossed the bridge since 1902.",
        "The mayor was born in 1902.",
        "Sources date the bridge to 1885 or 1902.",
    ]
    statements = [s for n, text in enumerate(chunks) for s in chunk_statements(Claim(text, "rag_chunk", n, "user"))]
    pair = Pair(*statements[:2], similarity=0.9, pool=1, uses={})
    (echo,) = echoes([Verdict(pair, 0.8, False)], statements)
    assert (echo.pair.a.claim.source_turn, echo.pair.b.claim.source_turn, echo.confidence) == (1, 2, 0.8)
