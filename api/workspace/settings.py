"""What a user sets once for a store. It is stored as JSON, so fields are only ever added, with defaults."""

from __future__ import annotations

from msgspec import Struct, field

from ctxlab.core.conflicts import ConflictSettings
from ctxlab.core.drift import DriftSettings
from ctxlab.core.replay.prices import Pricing


class Settings(Struct, frozen=True):
    drift: DriftSettings = field(default_factory=DriftSettings)
    conflicts: ConflictSettings = field(default_factory=ConflictSettings)
    pricing: Pricing = field(default_factory=Pricing)
    llm: str | None = None  # PROVIDER:MODEL; its key comes from the environment and is never stored
    llm_judges: bool = False  # the LLM takes part in every contradiction scan
