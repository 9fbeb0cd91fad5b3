from ctxlab.core import formats
from tests.support.transcripts import (
    CHAT,
    read_all,
    read_one,
    values_in,
)


def test_tau_bench_runs_that_open_alike_stay_apart_and_ids_may_repeat():
    runs = [{"task_id": 1, "traj": CHAT[:3] + CHAT[1:3]}, {"task_id": 1, "traj": CHAT}]
    first, second = (read_one([run]) for run in runs)
    assert first.id != second.id
    assert first.to_openai() == runs[0]["traj"]
    assert values_in(formats.write(read_all(runs))) == [runs]
