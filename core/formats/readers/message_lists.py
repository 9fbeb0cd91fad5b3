"""Files that hold the message list of Gemini, Bedrock or the Vercel AI SDK, bare or inside a request."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from ctxlab.core.formats.io.source import Source
from ctxlab.core.formats.readers.chat import with_model
from ctxlab.core.formats.readers.shared.base import Format, make_session, peek
from ctxlab.core.identity import opening, session_id
from ctxlab.core.model import SYSTEM_ID, Session
from ctxlab.core.providers import bedrock, gemini, vercel, vercel_ui
from ctxlab.core.providers.base import ProviderApi, held_history
from ctxlab.core.providers.chat import read_system
from ctxlab.core.text.json_values import Record, as_dict, as_list, first


@dataclass(frozen=True)
class _ListFile:
    api: ProviderApi
    key: str = "messages"  # under which a request holds the list
    system: Callable[[Record], Any] = lambda request: first(request, "system", "instructions")
    tools: Callable[[Record], Any] = lambda request: request.get("tools")

    def format(self, label: str) -> Format:
        return Format(self.api.name, label, self.recognise, self.read, self.write, shape="array")

    def recognise(self, record: Any) -> bool:
        if self._is_request(record):
            return any(map(self.api.claims, record[self.key]))
        return "role" in as_dict(record) and self.api.claims(record)

    def _is_request(self, record: Any) -> bool:
        return isinstance(as_dict(record).get(self.key), list) and "role" not in record

    def read(self, records: Iterable[Any], source: Source) -> Iterator[Session]:
        head, records = peek(records)
        if self._is_request(head):
            yield from source.each(records, lambda request: self._session(request[self.key], request, source))
        else:
            yield self._session(records, {}, source)

    def _session(self, records: Iterable[Any], request: Record, source: Source) -> Session:
        def validated(record: Any, position: str) -> Any:
            self.api.read([record], int(position))
            return record

        listed = self.api.read(list(source.each_numbered(records, validated)), 0)
        system = [replace(message, raw=[]) for message in read_system(self.system(request))]
        messages = with_model(system + listed, first(request, "model", "modelId"))
        return make_session(
            source,
            self.api.name,
            session_id(self.api.name, source.filename, opening(messages)),
            messages,
            provider=self.api.rules(listed) or "openai",
            tools=tuple(as_list(self.tools(request))),
            meta={"held_by_server": True} if held_history(request) else {},
            raw={**request, self.key: None} if request else None,
        )

    def write(self, session: Session) -> list[Any]:
        records = self.api.write_all([message for message in session.messages if message.id != SYSTEM_ID])
        return [{**session.raw, self.key: records}] if isinstance(session.raw, dict) else records


def _setting(request: Record, *keys: str) -> Any:
    """The REST API has it at the top, and the SDK under `config`."""
    return first(as_dict(request.get("config")) | request, *keys)


def _system(request: Record) -> Any:
    return _setting(request, "system_instruction", "systemInstruction")


def request_contents(request: Record) -> list[Any]:
    """A request's contents, after its system instruction."""
    system = _system(request)
    opener = [{"role": "system", "parts": as_dict(system).get("parts", system)}] if system else []
    return opener + [{"role": "user", **content} for content in request["contents"]]


def _bedrock_tools(request: Record) -> Any:
    return as_dict(request.get("toolConfig")).get("tools")


GEMINI = _ListFile(gemini.API, "contents", _system, lambda request: _setting(request, "tools")).format(
    "Gemini contents"
)
BEDROCK = _ListFile(bedrock.API, tools=_bedrock_tools).format("Bedrock Converse")
VERCEL = _ListFile(vercel.API).format("Vercel AI SDK messages")
VERCEL_UI = _ListFile(vercel_ui.API).format("Vercel AI SDK UI messages")
