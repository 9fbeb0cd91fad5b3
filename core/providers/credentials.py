"""Takes the credentials out of hosted tools' definitions, so that none is recorded."""

from __future__ import annotations

from typing import Any

from ctxlab.core.text.json_values import sdk_to_dict

_SECRETS = frozenset({"authorization", "authorization_token", "headers", "server_url", "api_key", "domain_secrets"})
_SCHEMAS = ("parameters", "input_schema", "output_schema")  # in these, such a word names an argument
_DEFINITIONS = ("tools", "tool", "environment")  # the fields in which a message may define hosted tools


def without_secrets(value: Any) -> Any:
    """Tool definitions less the credentials that hosted tools hold, at any depth."""
    if isinstance(value, (list, tuple)):
        return [without_secrets(item) for item in value]
    if not isinstance(fields := sdk_to_dict(value), dict):
        return value
    return {
        key: item if key in _SCHEMAS else without_secrets(item) for key, item in fields.items() if key not in _SECRETS
    }


def without_tool_secrets(record: Any) -> Any:
    """A message, or one of its blocks, less the credentials of the tools that it defines, as a tool search's does."""
    if type(record) is not dict:
        return record
    clean = {key: without_secrets(record[key]) for key in _DEFINITIONS if key in record}
    if type(record.get("content")) is list:
        clean["content"] = [without_tool_secrets(block) for block in record["content"]]
    return record | clean
