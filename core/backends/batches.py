"""Runs a model over what its cache lacks, in batches of similar length."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ctxlab.core.backends.cache import Cache
from ctxlab.core.progress import Progress
from ctxlab.core.text.keys import text_key

Vectors = NDArray[np.float32]
Item = tuple[str, ...]

# A batch holds about this many characters, padding included. On a CPU, larger batches are no faster per token and
# make progress and cancelling coarser.
BATCH_CHARS = 4000


def run_cached(
    items: Sequence[Item],
    run: Callable[[list[Item]], Vectors],
    cache: Cache,
    namespace: str,
    label: str,
    progress: Progress,
) -> Vectors:
    """One row per item. Each batch is stored as it ends, so cancelled work is not lost."""
    if not items:
        return np.zeros((0, 0), dtype=np.float32)
    keys = [text_key(*item) for item in items]
    by_key = dict(zip(keys, items, strict=True))
    rows = cache.get_many(namespace, list(by_key))
    sizes = {key: sum(map(len, item)) + 1 for key, item in by_key.items() if key not in rows}
    missing = sorted(sizes, key=sizes.__getitem__, reverse=True)
    done = 0
    while done < len(missing):
        progress(label, done, len(missing))
        batch = missing[done : done + max(1, BATCH_CHARS // sizes[missing[done]])]
        results = run([by_key[key] for key in batch])
        fresh = {key: row.astype("<f4").tobytes() for key, row in zip(batch, results, strict=True)}
        cache.put_many(namespace, fresh)
        rows.update(fresh)
        done += len(batch)
    if missing:
        progress(label, done, done)
    return np.stack([np.frombuffer(rows[key], dtype="<f4") for key in keys])
