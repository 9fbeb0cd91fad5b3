"""What the store keeps of each session's bill."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace
from sqlalchemy import func, select, update

from ctxlab.core.billing.bill import Bill
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.formats import reread
from ctxlab.core.model import Session
from ctxlab.storage.database import Database
from ctxlab.storage.tables import SESSIONS

UNPRICED = {"priced": False, "cost_usd": None, "cost_estimated": False, "hit_rate": None}


def columns(usd: float | None, estimated: bool, hit_rate: float | None) -> dict[str, Any]:
    return {"priced": True, "cost_usd": usd, "cost_estimated": estimated, "hit_rate": hit_rate}


def columns_at_import(session: Session, pricing: Pricing) -> Mapping[str, Any]:
    """A recorded bill is a quick sum. A simulated one would slow an import down, and is left for later."""
    if not any(message.usage for message in session.messages):
        return UNPRICED
    bill = Bill(session, pricing)
    return columns(bill.input_usd + bill.output_usd, bill.simulated, bill.hit_rate)


def with_whole_usage(session: Session) -> Session:
    """A session of a version 1 store, with its replies as today's readers read them. No message comes or goes."""
    if not any(message.usage for message in session.messages):
        return session
    again = {message.id: message for message in reread(session).messages if message.role == "assistant"}
    messages = [new if (new := again.get(old.id)) and new.text == old.text else old for old in session.messages]
    return replace(session, messages=tuple(messages))


class StoredCosts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def state(self) -> str:
        """It changes whenever a session comes, grows or goes."""
        statement = select(func.count(), func.sum(SESSIONS.c.revision), func.max(SESSIONS.c.key))
        with self._database.reading() as connection:
            return str(tuple(connection.execute(statement).one()))

    def any_unpriced(self) -> bool:
        with self._database.reading() as connection:
            return connection.execute(select(SESSIONS.c.key).where(~SESSIONS.c.priced).limit(1)).first() is not None

    def put(self, session_id: str, revision: int, values: Mapping[str, Any]) -> None:
        statement = update(SESSIONS).where(SESSIONS.c.id == session_id, SESSIONS.c.revision == revision)
        with self._database.caching() as connection:
            connection.execute(statement, values)

    def clear(self) -> None:
        """For when the prices change."""
        with self._database.caching() as connection:
            connection.execute(update(SESSIONS), UNPRICED)
