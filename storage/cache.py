"""The lasting cache for embeddings, judgements and summaries."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from sqlalchemy import delete, insert, select

from ctxlab.storage.database import KEYS_PER_QUERY, Database
from ctxlab.storage.tables import CACHE


class StoredCache:
    """A `core.backends.cache.Cache` in the store."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get_many(self, namespace: str, keys: Sequence[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        within = select(CACHE.c.key, CACHE.c.value).where(CACHE.c.namespace == namespace)
        with self._database.reading() as connection:
            for start in range(0, len(keys), KEYS_PER_QUERY):
                rows = connection.execute(within.where(CACHE.c.key.in_(keys[start : start + KEYS_PER_QUERY])))
                found |= {row.key: row.value for row in rows}
        return found

    def put_many(self, namespace: str, items: Mapping[str, bytes]) -> None:
        if items:
            rows = [{"namespace": namespace, "key": key, "value": value} for key, value in items.items()]
            with self._database.caching() as connection:
                connection.execute(insert(CACHE).prefix_with("OR REPLACE"), rows)

    def clear(self) -> None:
        with self._database.caching() as connection:
            connection.execute(delete(CACHE))
