"""`Workspace` joins the store to the engine. The CLI and the dashboard both go through it."""

from ctxlab.workspace.workspace import Workspace, share, shared_workspace

__all__ = ["Workspace", "share", "shared_workspace"]
