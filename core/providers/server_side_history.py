"""Requests that only continue a history which the provider keeps."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ctxlab.core.text.json_values import as_dict, as_name, first, sdk_to_dict

HELD_BY_SERVER = (
    "The provider holds the earlier messages, so the request is sent whole. To prune, send the whole history each time."
)


def held_history(request: Mapping[str, Any]) -> str | None:
    """The provider's name for the history that this request leaves out, if there is one."""
    fields = as_dict(sdk_to_dict(request.get("config"))) | dict(request) | as_dict(request.get("extra_body"))
    conversation = fields.get("conversation")
    return (
        as_name(as_dict(fields.get("thread")).get("previous_message_id"))
        or as_name(fields.get("previous_response_id"))
        or as_name(as_dict(sdk_to_dict(conversation)).get("id") or conversation)
        or as_name(first(fields, "cachedContent", "cached_content"))
    )
