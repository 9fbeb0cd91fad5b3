"""The shapes, besides chat dicts, in which a list of messages is taken and given back."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ctxlab.core.providers.bedrock import BEDROCK
from ctxlab.core.providers.gemini import GEMINI
from ctxlab.core.providers.responses import RESPONSES
from ctxlab.core.providers.shape import Wire
from ctxlab.core.providers.vercel import VERCEL
from ctxlab.core.providers.vercel_ui import VERCEL_UI
from ctxlab.core.text.json_values import sdk_to_dict

WIRES = {wire.name: wire for wire in (VERCEL_UI, GEMINI, RESPONSES, VERCEL, BEDROCK)}


def wire_of(records: Iterable[Any]) -> Wire | None:
    """The shape that these records show. None for chat dicts, and for plain text that would do for several."""
    for record in map(sdk_to_dict, records):
        if not isinstance(record, dict) or (type(record.get("content")) is str and len(record) == 2):
            continue
        if "tool_calls" in record or "tool_call_id" in record:
            return None
        if wire := next((wire for wire in WIRES.values() if wire.claims(record)), None):
            return wire
    return None
