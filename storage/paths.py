"""Where Context Lab keeps its files."""

from __future__ import annotations

import os
from pathlib import Path

import platformdirs


def default_path() -> Path:
    """The store's path."""
    return Path(os.environ.get("CTXLAB_DB") or platformdirs.user_data_path("ctxlab", False) / "ctxlab.db").expanduser()


def proxy_folder(store: Path | None = None) -> Path:
    """Where the proxy records, and where the dashboard of that store looks."""
    path = (store or default_path()).expanduser().absolute()
    return path.with_name(f"{path.stem}-proxy")


def token_path() -> Path:
    """The file with the token that lets this user into their dashboards."""
    return platformdirs.user_data_path("ctxlab", False) / "dashboard-token"
