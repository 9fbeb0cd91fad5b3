"""Gemini API contents, bare as in Gemini CLI's checkpoints, or in a request."""

from __future__ import annotations

from typing import Any

from ctxlab.core.formats.readers.shared.wire_file import WireFile
from ctxlab.core.providers.gemini import GEMINI
from ctxlab.core.text.json_values import Record, as_dict, first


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


FORMAT = WireFile(GEMINI, "contents", _system, lambda request: _setting(request, "tools")).format("Gemini contents")
