"""The shapes, besides chat dicts, in which a list of messages is taken and given back."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ctxlab.core.formats.io.values import plain
from ctxlab.core.formats.wire.bedrock import BEDROCK
from ctxlab.core.formats.wire.gemini import GEMINI
from ctxlab.core.formats.wire.responses import RESPONSES
from ctxlab.core.formats.wire.shape import Wire
from ctxlab.core.formats.wire.vercel import VERCEL
from ctxlab.core.formats.wire.vercel_ui import VERCEL_UI

WIRES = {wire.name: wire for wire in (VERCEL_UI, GEMINI, RESPONSES, VERCEL, BEDROCK)}


def wire_of(records: Iterable[Any]) -> Wire | None:
    """The shape that these records show. None for chat dicts, and for plain text that would do for several."""
    for record in map(plain, records):
        if not isinstance(record, dict) or (type(record.get("content")) is str and len(record) == 2):
            continue
        if "tool_calls" in record or "tool_call_id" in record:
            return None
        if wire := next((wire for wire in WIRES.values() if wire.claims(record)), None):
            return wire
    return None
