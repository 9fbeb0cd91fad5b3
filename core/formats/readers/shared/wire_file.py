"""What the formats share whose files hold one API's list of messages, bare or in a request."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.shared.base import Format, make_session, peek
from ctxlab.core.formats.readers.shared.chat_file import with_model
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import SYSTEM_ID, Session
from ctxlab.core.providers.chat import read_system
from ctxlab.core.providers.server_side_history import held_history
from ctxlab.core.providers.shape import Wire
from ctxlab.core.text.json_values import Record, as_dict, as_list, first


@dataclass(frozen=True)
class WireFile:
    wire: Wire
    key: str = "messages"  # under which a request holds the list
    system: Callable[[Record], Any] = lambda request: first(request, "system", "instructions")
    tools: Callable[[Record], Any] = lambda request: request.get("tools")

    def format(self, label: str) -> Format:
        return Format(self.wire.name, label, self.recognise, self.read, self.write, shape="array")

    def recognise(self, record: Any) -> bool:
        if self._is_request(record):
            return any(map(self.wire.claims, record[self.key]))
        return "role" in as_dict(record) and self.wire.claims(record)

    def _is_request(self, record: Any) -> bool:
        return isinstance(as_dict(record).get(self.key), list) and "role" not in record

    def read(self, records: Iterable[Any], source: Source) -> Iterator[Session]:
        head, records = peek(records)
        if self._is_request(head):
            yield from source.each(records, lambda request: self._session(request[self.key], request, source))
        else:
            yield self._session(records, {}, source)

    def _session(self, records: Iterable[Any], request: Record, source: Source) -> Session:
        def sound(record: Any, position: str) -> Any:
            self.wire.read([record], int(position))
            return record

        listed = self.wire.read(list(source.each_numbered(records, sound)), 0)
        system = [replace(message, raw=[]) for message in read_system(self.system(request))]
        messages = with_model(system + listed, first(request, "model", "modelId"))
        return make_session(
            source,
            self.wire.name,
            session_id(self.wire.name, source.filename, opening(messages)),
            messages,
            provider=self.wire.provider(listed),
            tools=tuple(as_list(self.tools(request))),
            meta={"held_by_server": True} if held_history(request) else {},
            raw={**request, self.key: None} if request else None,
        )

    def write(self, session: Session) -> list[Any]:
        records = self.wire.write_all([message for message in session.messages if message.id != SYSTEM_ID])
        return [{**session.raw, self.key: records}] if isinstance(session.raw, dict) else records
