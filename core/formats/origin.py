"""Where a session ran: its agent, folder, repository and branch, and the project that those make it part of."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from msgspec import Struct

from ctxlab.core.model import Session
from ctxlab.core.text.json_values import Record, as_dict, as_name, first

# The formats that an agent or a chat app writes itself. Any other comes from an app of the user's own.
AGENT_FORMATS = frozenset(
    [
        "claude-code",
        "codex",
        "gemini-cli",
        "qwen-code",
        "droid",
        "pi",
        "opencode",
        "cline",
        "amp",
        "cursor",
        "copilot",
        "copilot-chat",
        "openhands",
        "swe-agent",
        "mini-swe-agent",
        "chatgpt",
        "claude-ai",
        "open-webui",
    ]
)
_SELF_INTRODUCTIONS = {
    "You are Claude Code": "claude-code",
    "Claude Agent SDK": "claude-code",
    "You are Codex": "codex",
}
# Each pattern's groups, joined, are the main checkout of a worktree that an agent or a common convention made.
_WORKTREES = (
    re.compile(r"^(.+?)/\.(?:claude/|git/|gemini/|qwen/)?worktrees/.+"),
    re.compile(r"^(.+?[^/])[.-]worktrees/.+"),
)
# These worktrees lie far from the main checkout, and their path tells only the repository's name.
_MANAGED_WORKTREE = re.compile(r"/(?:\.codex/worktrees/[^/]+|\.cursor/worktrees|conductor/workspaces)/([^/]+)")
_STATED_FOLDER = re.compile(
    r"(?:[Ww]orking [Dd]irectory: |<cwd>)((?:/|[A-Za-z]:)[^\n<]*)"
)  # as agents tell their model
# Gemini CLI and Cursor name the project only in the log's path. Older releases of the first have a hash there.
_FOLDER_IN_SOURCE = re.compile(r"/\.(?:gemini/tmp|cursor/projects)/(?![0-9a-f]{64}/)([^/]+)/")
_HOME = re.compile(r"^(?:/home/[^/]+|/Users/[^/]+|/root|[A-Za-z]:/Users/[^/]+)(?=/|$)")
_REPOSITORY = re.compile(r"([\w.-]+/\w[\w.-]*?)(?:\.git)?/?$")


class Origin(Struct, frozen=True, omit_defaults=True):
    agent: str | None = None  # None for an app of the user's own
    folder: str | None = None  # the main checkout, with the home folder as "~"; only its name if no more is known
    repository: str | None = None  # "owner/name"
    branch: str | None = None  # the one that most of the log's lines name
    is_subagent: bool = False


def origin_of(session: Session) -> Origin:
    """Read the origin from the records that the session holds, so that stored sessions have one too."""
    folder = repository = None
    branches: Counter[str] = Counter()
    is_fork = session.format == "pi"
    for record in _records(session):
        git = as_dict(record.get("git"))
        folder = folder or as_name(first(record, "gitRoot", "cwd", "directory", "uri"))
        repository = repository or as_name(git.get("repository_url") or record.get("repository"))
        if branch := as_name(record.get("gitBranch") or git.get("branch") or record.get("branch")):
            branches[branch] += 1
        is_fork |= "forked_from_id" in record and "subagent" not in as_dict(record.get("source"))
    del branches["HEAD"]  # no branch was checked out
    named = _REPOSITORY.search(repository or "")
    return Origin(
        agent=session.format if session.format in AGENT_FORMATS else _agent_in_prompt(session),
        folder=folder and _main_checkout(folder),
        repository=named[1].lower() if named else None,
        branch=branches.most_common(1)[0][0] if branches else None,
        is_subagent=session.parent is not None and not is_fork,
    )


def _records(session: Session) -> Iterator[Record]:
    """Yield the places where logs name a folder or branch: its records, then its prompt, then its own path."""
    yield as_dict(session.meta.get("origin"))
    if session.format in AGENT_FORMATS:
        yield from _own_records(session)
    for message in session.messages[:4] if session.format in AGENT_FORMATS or _agent_in_prompt(session) else ():
        if message.author == "client" and (stated := _STATED_FOLDER.search(message.text)):
            yield {"cwd": stated[1].strip()}
    if named := _FOLDER_IN_SOURCE.search(session.source.replace("\\", "/")):
        yield {"cwd": named[1]}


def _own_records(session: Session) -> Iterator[Record]:
    slots: list[Any] = session.raw if isinstance(session.raw, list) else []
    lines = [message.raw[0] for message in session.messages if isinstance(message.raw, list) and message.raw]
    for record in map(as_dict, [*slots[:1], *lines[:1], *slots[1:], *lines[1:]]):
        yield record
        if record.get("type") == "session_meta":  # Codex
            yield as_dict(record.get("payload"))
        elif record.get("type") in ("session.start", "session.resume"):  # Copilot
            yield as_dict(as_dict(record.get("data")).get("context"))
        elif "info" in record:  # opencode
            yield as_dict(as_dict(record["info"]).get("path"))


def _agent_in_prompt(session: Session) -> str | None:
    """A journal or a trace can hold an agent's calls. Its system prompt then says so."""
    system = " ".join(message.text[:600] for message in session.messages[:2] if message.role == "system")
    return next((agent for words, agent in _SELF_INTRODUCTIONS.items() if words in system), None)


@lru_cache(maxsize=1024)
def _main_checkout(folder: str) -> str:
    path = unquote(folder.removeprefix("file://")) if folder.startswith("file://") else folder
    path = _on_disk(path).replace("\\", "/").rstrip("/") or "/"
    if managed := _MANAGED_WORKTREE.search(path):
        return managed[1]
    found = next(filter(None, (pattern.match(path) for pattern in _WORKTREES)), None)
    return _HOME.sub("~", found[1] if found else path)


def _on_disk(folder: str) -> str:
    """If the folder is on this machine, return its repository's main checkout. A network path is never opened."""
    if folder.startswith(("//", "\\\\")) or not os.path.isabs(folder) or not os.path.isdir(folder):
        return folder
    for parent in (Path(folder), *Path(folder).parents):
        if parent == Path.home():  # a repository of dotfiles there would swallow every project
            break
        if os.path.isdir(parent / ".git"):
            return str(parent)
        if os.path.isfile(parent / ".git"):  # in a worktree, it reads "gitdir: MAIN/.git/worktrees/NAME"
            try:
                with open(parent / ".git", encoding="utf-8", errors="replace") as file:
                    found = re.match(r"gitdir: (.+?)[/\\]\.git[/\\]worktrees[/\\]", file.read(4096))
            except OSError:
                break
            return os.path.normpath(parent / found[1]) if found else str(parent)
    return folder


def name_projects(origins: Iterable[Origin]) -> dict[str, str]:
    """Return a project name for each folder.

    Folders with the same remote repository are one project, and so is a folder inside a known repository. The name is
    the folder's last part, with as many parts before it as it takes to tell two projects apart.
    """
    repositories: dict[str, str | None] = {}
    checkouts = set()
    for origin in origins:
        if origin.folder:
            repositories[origin.folder] = repositories.get(origin.folder) or origin.repository
            if (origin.branch or origin.repository) and "/" in origin.folder.strip("/"):
                checkouts.add(origin.folder)
    shortest_first = sorted(repositories, key=lambda folder: ("/" not in folder, len(folder), folder))
    main: dict[str, str] = {}
    by_repository: dict[str, str] = {}
    for folder in shortest_first:
        repository = repositories[folder]
        if repository:
            main[folder] = by_repository.setdefault(repository, folder)
        elif "/" in folder:
            around = (folder[: slash.start()] for slash in re.finditer("/", folder))
            main[folder] = next((main[outer] for outer in around if outer in checkouts), folder)
        else:
            main[folder] = next((main[other] for other in main if other.endswith(f"/{folder}")), folder)
    names = _shortest_names(set(main.values()))
    return {folder: names[project] for folder, project in main.items()}


def _shortest_names(folders: set[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    parts = 1
    while folders:
        by_name = defaultdict(list)
        for folder in folders:
            by_name["/".join(folder.split("/")[-parts:]) or folder].append(folder)
        names |= {same[0]: name for name, same in by_name.items() if len(same) == 1}
        folders, parts = folders - names.keys(), parts + 1
    return names
