"""Download the public files in sources.tsv into the data folder: python -m benchmarks.download"""

from __future__ import annotations

import argparse
import csv
import fnmatch
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import zstandard

from benchmarks.common import data_folder

SOURCES = Path(__file__).with_name("sources.tsv")


class PublicFile(NamedTuple):
    file: str  # under the data folder
    repository: str
    commit: str
    path: str  # in the repository; * stands for a user's name
    part: str  # empty for the whole file, or "item 3", "items 0:20" or "lines 0:10", counted as in Python
    licence: str


def read_sources(path: Path) -> list[PublicFile]:
    with path.open(encoding="utf-8", newline="") as lines:
        return [PublicFile(**row) for row in csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)]


def download(sources: Sequence[PublicFile], folder: Path, host: str) -> list[str]:
    """Fetches the files that the folder lacks, and returns what went wrong with any."""
    by_commit = defaultdict(list)
    for source in sources:
        if not (folder / source.file).exists():
            by_commit[source.repository, source.commit].append(source)
    failures = []
    for (repository, commit), wanted in by_commit.items():
        print(f"{repository} at {commit[:8]}: {len(wanted)} to fetch", flush=True)
        with tempfile.TemporaryDirectory() as clone:
            try:
                paths = _fetch(clone, f"{host}/{repository}", commit)
            except ValueError as error:
                failures += [f"{source.file}: {error}" for source in wanted]
                continue
            for source in wanted:
                try:
                    _save(folder / source.file, _content(clone, source, paths))
                except (ValueError, LookupError) as error:
                    failures.append(f"{source.file}: {error}")
    return failures


def _git(clone: str, *arguments: str) -> bytes:
    done = subprocess.run(["git", "-C", clone, *arguments], capture_output=True)
    if done.returncode:
        raise ValueError(" ".join(done.stderr.decode(errors="replace").split()))
    return done.stdout


def _fetch(clone: str, url: str, commit: str) -> list[str]:
    """The commit's paths. Git fetches a file's content only when it is asked for, since some repositories are huge."""
    _git(clone, "init", "--bare")
    _git(clone, "remote", "add", "origin", url)
    _git(clone, "fetch", "--depth=1", "--filter=blob:none", "origin", commit)
    return _git(clone, "ls-tree", "-r", "-z", "--name-only", commit).decode(errors="replace").split("\0")


def _content(clone: str, source: PublicFile, paths: list[str]) -> bytes:
    matches = [source.path] if source.path in paths else fnmatch.filter(paths, source.path)
    if len(matches) != 1:
        raise ValueError(f"{len(matches)} files in {source.repository} match {source.path}")
    data = _git(clone, "cat-file", "blob", f"{source.commit}:{matches[0]}")
    if not source.part:
        return data
    kind, _, numbers = source.part.partition(" ")
    if kind == "item":
        return json.dumps(json.loads(data)[int(numbers)], indent=1).encode()
    start, stop = map(int, numbers.split(":"))
    if kind == "items":
        return json.dumps(json.loads(data)[start:stop], indent=1).encode()
    return b"".join(data.splitlines(keepends=True)[start:stop])


def _save(path: Path, data: bytes) -> None:
    """Written under another name first, so that an interrupted run leaves no half file to be taken as done."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f"{path.name}.part")
    unfinished.write_bytes(zstandard.compress(data) if path.suffix == ".zst" else data)
    unfinished.replace(path)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", type=Path, default=SOURCES, help="another list of files")
    parser.add_argument("--host", default="https://github.com", help="what to put before each repository's name")
    options = parser.parse_args(arguments)
    if failures := download(read_sources(options.sources), data_folder(), options.host):
        sys.exit("\n".join(["These files could not be fetched:", *failures]))
    print(f"Every file is in {data_folder()}.")


if __name__ == "__main__":
    main()
