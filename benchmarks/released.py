"""The first release's `distill`, taken from the repository's history to run in today's replay."""

from __future__ import annotations

import importlib
import io
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from ctxlab.core.pruning.strategy import Strategy

RELEASE = "050c1cc"
FOLDER = "core/strategies/distill"
MOVED = {
    "ctxlab.core.strategies.distill": "released_distill",
    "ctxlab.core.strategies.base": "ctxlab.core.pruning.strategy",
    "ctxlab.core.quotes": "ctxlab.core.text.literals",
    "ctxlab.core.tokens": "ctxlab.core.text.tokens",
}


def _git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=Path(__file__).parents[1], encoding="utf-8")


@cache
def released_distill() -> type[Strategy]:
    with tempfile.TemporaryDirectory() as folder:
        (package := Path(folder, "released_distill")).mkdir()
        for name in _git("ls-tree", "--name-only", f"{RELEASE}:{FOLDER}").split():
            source = _git("show", f"{RELEASE}:{FOLDER}/{name}")
            for old, new in MOVED.items():
                source = source.replace(old, new)
            (package / name).write_text(source, "utf-8")
        sys.path.append(folder)
        return importlib.import_module(package.name).Distill


def unpack_release(folder: Path) -> None:
    """Lays the whole first release out in `folder`, so that a process with that on its path imports it."""
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=Path(__file__).parents[1])
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder / "source", filter="data")
    package = (folder / "source/api").rename(folder / "ctxlab")
    for name in ("core", "storage"):
        (folder / "source" / name).rename(package / name)
