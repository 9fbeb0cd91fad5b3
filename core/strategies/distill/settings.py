"""What a user can set of `distill`."""

from __future__ import annotations

import os
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from ctxlab.core.pruning.strategy import Strategy, param
from ctxlab.core.strategies.outputs import exclude_param

FIRST_SHARE, SHARE = 0.3, 0.1  # where cuts are set by hand, and these are not


def _can_be_a_folder(folder: str | None) -> str | None:
    path = os.path.expanduser(folder or "")
    if path.startswith("~"):
        raise ValueError("no such home folder")
    if os.path.isfile(path):
        raise ValueError("it is a file")
    return folder


Folder = Annotated[str | None, AfterValidator(_can_be_a_folder)]


def folder_param() -> Any:
    return param(None, "Keep the whole of each cut text in this folder, and name its file in the note.")


class DistillSettings(Strategy):
    strength: Literal["gentle", "normal", "hard"] = param(
        "normal", "How hard to cut.", tune=("gentle", "normal", "hard")
    )
    keep: int = param(2, "How many of the newest tool results stay whole.", ge=0)
    inputs: bool = param(True, "Also cut long arguments out of old calls.")
    thinking: bool = param(True, "Also drop old thinking.")
    exclude: tuple[str, ...] = exclude_param()
    folder: Folder = folder_param()
    clock: bool = param(True, "Use the messages' times and usage, where they have any, to tell when the cache is cold.")
    cache_seconds: int | None = param(None, "How long the cache lasts, where no usage or cache mark shows it.", ge=0)
    budget: int | None = param(None, "The most tokens to send. The oldest messages go first, typed ones last.", ge=1)
    headroom: float = param(
        0.25, "The share of the budget that a cut frees, so that the cache holds for a while.", ge=0, le=1
    )
    first_share: float | None = param(None, "How much of an output its first cut keeps.", ge=0, le=1)
    share: float | None = param(None, "How much of an output later cuts keep.", ge=0, le=1)
    batch: int | None = param(None, "The fewest tokens that a checkpoint must save.", ge=0)
    patience: float | None = param(
        None, "Edit once sending the old output has cost this many times the cache write that the edit causes.", ge=0
    )

    @property
    def by_hand(self) -> bool:
        """Whether fixed shares stand in for the judgement of what is worth keeping."""
        return any(value is not None for value in (self.first_share, self.share, self.batch, self.patience))
