"""What a user sets once for a store. It is stored as JSON, so fields are only ever added, with defaults."""

from __future__ import annotations

import os
import re
from typing import Any

from msgspec import Struct, field, to_builtins

from ctxlab.core.billing.prices import Pricing
from ctxlab.core.conflicts import ConflictSettings
from ctxlab.core.drift import DriftSettings
from ctxlab.core.errors import SpecError

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")


class Settings(Struct, frozen=True):
    drift: DriftSettings = field(default_factory=DriftSettings)
    conflicts: ConflictSettings = field(default_factory=ConflictSettings)
    pricing: Pricing = field(default_factory=Pricing)
    llm: str | None = None  # PROVIDER:MODEL; its key comes from the environment and is never stored
    llm_judges: bool = False  # the LLM takes part in every contradiction scan

    @property
    def llm_use(self) -> tuple[str | None, str | None]:
        """What the user agreed to: the LLM, and its part in finding contradictions."""
        return self.llm, self.conflicts.llm_mode if self.llm_judges else None


def model_name(typed: str) -> str | None:
    """A model as a user names it, or None for nothing. What can only be a folder must be there."""
    name = os.path.expanduser(typed.strip().strip("\"'"))
    if name and not os.path.isdir(name) and not _HUB_NAME.fullmatch(name):
        raise SpecError(f"There is no model folder {name}, and that is not a Hugging Face name either.")
    return name or None


def changed_settings(settings: Settings) -> dict[str, Any]:
    """Only what the user changed is stored, so that a later release's better defaults reach them."""
    return _changed(to_builtins(settings), to_builtins(Settings()))


def _changed(values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _changed(value, defaults[key]) if isinstance(defaults.get(key), dict) and defaults[key] else value
        for key, value in values.items()
        if value != defaults.get(key)
    }
