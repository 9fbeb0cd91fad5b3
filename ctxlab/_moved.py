"""Keeps the import paths of released modules working, after those modules have moved."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "ctxlab.commands": "ctxlab.cli",
    "ctxlab.detector.dialects": "ctxlab.capture.dialects",
    "ctxlab.detector.failures": "ctxlab.capture.failures",
    "ctxlab.detector.pruning": "ctxlab.capture.pruning",
    "ctxlab.exports": "ctxlab.workspace.exports",
    "ctxlab.importing": "ctxlab.storage.importing",
    "ctxlab.inputs": "ctxlab.core.pruning.inputs",
    "ctxlab.sources": "ctxlab.storage.sources",
}


class _Redirect(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        for old, new in MOVED.items():
            if name == old or name.startswith(f"{old}."):
                return ModuleSpec(name, self, origin=new + name.removeprefix(old))
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ and module.__spec__.origin
        sys.modules[module.__name__] = import_module(module.__spec__.origin)


def install() -> None:
    sys.meta_path.insert(0, _Redirect())
