"""The errors Context Lab raises on purpose. Their messages are written for the user."""

from __future__ import annotations

import importlib
from types import ModuleType


class CtxlabError(Exception):
    """Base of every error that the CLI and the dashboard show without a traceback."""


class FormatError(CtxlabError, ValueError):
    """A file or a list of messages cannot be read or written."""


class SpecError(CtxlabError, ValueError):
    """A spec, a pin or another setting is wrong."""


class StoreError(CtxlabError):
    """The store is damaged, locked, from a newer release, or lacks what was asked for."""


class ModelUnavailableError(CtxlabError):
    """A local model or a provider cannot be used. The message says how to get it."""


class MissingExtraError(CtxlabError, ImportError):
    """An optional dependency is not installed."""


class CancelledError(CtxlabError):
    """Raised by a progress callback to stop the work that called it."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{module} is not installed. In the Context Lab checkout, run: pip install '.[{extra}]'"
        ) from error
