"""Ways to shrink one long tool loop on a model that binds its thinking, where our own edits must wait for its end."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal

from ctxlab.core.pruning.thinking import binds_prefix
from ctxlab.core.text.json_values import Record, as_dict, as_list, as_name, loads
from ctxlab.live.exchange import encoded
from ctxlab.proxy.guards import RawHeaders, passed_on

LongLoops = Literal["wait", "drop-block", "provider"]

BETAS = {"drop-block": b"thinking-binding-controls-2026-08-01", "provider": b"context-management-2025-06-27"}
# Each clearing rewrites the cache, so it is made rarely and deeply. The trigger is the provider's own default.
CLEAR_TOOL_USES = {
    "type": "clear_tool_uses_20250919",
    "trigger": {"type": "input_tokens", "value": 100_000},
    "clear_at_least": {"type": "input_tokens", "value": 50_000},
}


def amended(mode: LongLoops, headers: RawHeaders, body: bytes) -> tuple[RawHeaders, bytes] | None:
    """An Anthropic request with the mode's setting and beta header. None if it needs none, or cannot take it."""
    request: Record = {}
    with suppress(ValueError, RecursionError):
        request = as_dict(loads(body))
    if not request or not binds_prefix("anthropic", as_name(request.get("model"))):
        return None
    thinking, management = as_dict(request.get("thinking")), as_dict(request.get("context_management"))
    edits = as_list(management.get("edits"))
    if mode == "drop-block" and thinking.get("type") == "adaptive" and "block_binding" not in thinking:
        request["thinking"] = thinking | {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    elif mode == "provider" and "clear_tool_uses" not in str(edits):
        request["context_management"] = management | {"edits": [*edits, CLEAR_TOOL_USES]}
    else:
        return None
    betas = [beta.strip() for name, value in headers if name == b"anthropic-beta" for beta in value.split(b",")]
    header = b"anthropic-beta", b",".join(dict.fromkeys([*betas, BETAS[mode]]))
    return [*passed_on(headers, b"anthropic-beta", b"content-encoding"), header], encoded(request)
