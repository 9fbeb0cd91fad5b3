from concurrent.futures import ThreadPoolExecutor
from itertools import count
from types import SimpleNamespace

import pytest

import ctxlab
from ctxlab.proxy import giving_way
from tests.support.chats import agent_run
from tests.support.proxy import MASK


@pytest.mark.parametrize(
    ("cpu_per_turn", "since_a_request", "gives_way"), [(0.01, 0, True), (0.0001, 0, False), (0.01, 1, False)]
)
def test_only_a_long_pruning_pauses_and_only_for_others(monkeypatch, cpu_per_turn, since_a_request, gives_way):
    pauses, now, messages = [], [100.0], agent_run(10)
    clock = SimpleNamespace(thread_time=count(0, cpu_per_turn).__next__, monotonic=lambda: now[0], sleep=pauses.append)
    monkeypatch.setattr(giving_way, "time", clock)
    polite = giving_way.GivingWay()
    polite.note_progress()
    now[0] += since_a_request
    with ThreadPoolExecutor(1) as pool:
        sent = pool.submit(polite.run, lambda: ctxlab.Pruner(MASK)(messages).messages).result()
    assert sent == ctxlab.Pruner(MASK)(messages).messages
    assert bool(pauses) == gives_way
