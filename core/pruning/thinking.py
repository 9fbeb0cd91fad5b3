"""Whether a model's thinking signatures bind everything before them."""

from __future__ import annotations

import re
from typing import Literal

from ctxlab.core.model import Provider

ThinkingMode = Literal["auto", "wait", "drop_block"]

FIRST_BINDING_VERSION = (5, 1)  # Anthropic's "preserved thinking" check starts with Claude Fable 5.1
_VERSION = re.compile(r"claude\D*?(\d)(?:[-.](\d{1,2})(?!\d))?")


def binds_prefix(provider: Provider, model: str | None, mode: ThinkingMode = "auto") -> bool:
    """A model that we cannot place is taken to bind: waiting costs tokens, while a wrong edit fails the request."""
    if provider != "anthropic" or mode == "drop_block":
        return False
    version = _VERSION.search(model or "")
    return mode == "wait" or version is None or (int(version[1]), int(version[2] or 0)) >= FIRST_BINDING_VERSION
