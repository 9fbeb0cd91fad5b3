"""From files, folders, archives and uploads to sessions."""

from __future__ import annotations

import copy
import io
import lzma
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple, cast

from msgspec.structs import replace

from ctxlab.core import limits
from ctxlab.core.errors import FormatError
from ctxlab.core.formats.io.compression import Unpacked, decompressor_for, plain_name
from ctxlab.core.formats.io.decoding import Numbered, decode
from ctxlab.core.formats.io.source import MALFORMED, Problem, ReadReport, Source
from ctxlab.core.formats.readers import decay
from ctxlab.core.formats.readers.runs.inspect_ai import samples_in
from ctxlab.core.formats.recognition import sessions_in
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress, no_progress

SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj", ".decay", ".csv", ".tsv", ".txt", ".md", ".zip", ".eval")
"""The files that are tried in a folder or a zip, also as .gz or .zst. A file given by name is always tried."""

COMPANIONS = {
    ".compaction.json": ".messages.json",
    ".settings.json": ".jsonl",
    ".meta.json": ".jsonl",
    ".decay": ".decay" + decay.JOURNAL_SUFFIX,
}
"""The endings of side files, each with the ending of its main file. A side file is read through that one."""

BESIDE_JOURNALS = (".lock", ".paused", ".refused", ".requested", ".signed")  # our own files, which hold no transcript
SKIPPED_FOLDERS = ("tool-results", ".git", ".venv", "node_modules", "__MACOSX")
PROGRESS_RECORDS = 200
_UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, NotImplementedError)
_ZSTANDARD = 93  # as a method in a zip, which Inspect uses

Tick = Callable[[int], None]


class _Archive(NamedTuple):
    depth: int
    size: int  # of the outermost zip
    unpacked: list[int]  # the sizes of the outermost zip and of those found in it, which share one limit


def read(
    path: str | os.PathLike[str], report: ReadReport | None = None, progress: Progress = no_progress
) -> Iterator[Session]:
    """The sessions in a file, a zip or a folder, one at a time. `progress` counts bytes.

    What cannot be read goes to `report` and does not stop the rest. A file with nothing readable is an error.
    """
    root = Path(os.path.abspath(os.path.expanduser(path)))
    report = ReadReport() if report is None else report
    if os.path.isdir(root):
        return _distinct(_read_files(list(_walk(root, report)), report, progress))
    if not os.path.exists(root):
        raise FormatError(f"{path}: There is no such file or folder.")
    return _some(_read_files([root], report, progress), str(root), report)


def read_bytes(data: bytes, name: str, report: ReadReport | None = None) -> Iterator[Session]:
    """The sessions in an uploaded file or zip."""
    source = Source(name, ReadReport() if report is None else report)
    return _some(_read_stream(io.BytesIO(data), len(data), source, lambda done: None), name, source.report)


def read_text(text: str, name: str = "Pasted text", report: ReadReport | None = None) -> Iterator[Session]:
    """The sessions in pasted text: JSON of any format, CSV, or "User: ... Assistant: ..."."""
    return read_bytes(text.encode("utf-8", "backslashreplace"), name, report)


def read_records(records: Iterable[Any], name: str, report: ReadReport | None = None) -> Iterator[Session]:
    """The sessions in the parsed lines of the JSONL file `name`. The records are kept, and never changed."""
    source = Source(name, ReadReport() if report is None else report)
    return _some(sessions_in(enumerate(records, 1), source), name, source.report)


def _some(sessions: Iterator[Session], name: str, report: ReadReport) -> Iterator[Session]:
    """The sessions of one file, or an error if it has none."""
    before, found = len(report.skipped), False
    for session in _distinct(sessions):
        found = True
        yield session
    if not found:
        problems = report.skipped[before:] or [Problem(name, None, "The zip holds no transcript.")]
        del report.skipped[before:]  # the error says it
        more = f" That is the first of {len(problems):,} problems." if len(problems) > 1 else ""
        raise FormatError(f"{problems[0]}{more}")


def _distinct(sessions: Iterator[Session]) -> Iterator[Session]:
    """Sessions that open alike get the same id. Within one read, number the later ones."""
    seen: Counter[str] = Counter()
    for session in sessions:
        seen[session.id] += 1
        yield session if seen[session.id] == 1 else replace(session, id=f"{session.id}~{seen[session.id]}")


def has_main_file(name: str, exists: Callable[[str], bool]) -> bool:
    """Whether this is a side file of another file that `exists`."""
    return any(name.endswith(end) and exists(name.removesuffix(end) + main) for end, main in COMPANIONS.items())


def _candidates(names: Iterable[str]) -> list[str]:
    """The files of a folder or a zip that are worth trying."""
    listed = dict.fromkeys(names)
    return [
        name
        for name in listed
        if plain_name(name).lower().endswith(SUFFIXES)
        and not PurePosixPath(name).name.startswith("._")  # macOS keeps file attributes in those
        and not has_main_file(name, listed.__contains__)
    ]


def _passed_over(names: Iterable[str]) -> list[str]:
    """The files that are not tried, apart from the system's and Context Lab's own side files."""
    return [
        name
        for name in names
        if not plain_name(name).lower().endswith((*SUFFIXES, "/", ".ds_store", *BESIDE_JOURNALS))
        and not PurePosixPath(name).name.startswith("._")
    ]


def _walk(root: Path, report: ReadReport) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        report.skipped.append(Problem(str(error.filename), None, f"{error.strerror}."))

    for folder, folders, names in os.walk(root, onerror=unreadable):
        unentered = sorted(name for name in folders if name in SKIPPED_FOLDERS or Path(folder, name).is_symlink())
        folders[:] = sorted(set(folders).difference(unentered))
        report.passed_over += [os.path.join(folder, name) for name in (*_passed_over(sorted(names)), *unentered)]
        for name in _candidates(sorted(names)):
            if os.path.isfile(path := Path(folder, name)):
                yield path
            else:
                report.passed_over.append(str(path))


def _open_beside(path: Path | zipfile.Path, name: str) -> IO[bytes]:
    folder = cast("Path | zipfile.Path", path.parent)
    return (folder / name).open("rb")


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


def _read_files(paths: list[Path], report: ReadReport, progress: Progress) -> Iterator[Session]:
    sizes = [_size(path) for path in paths]
    total, before = sum(sizes), 0
    for path, size in zip(paths, sizes, strict=True):

        def tick(done: int, label: str = f"Reading {path.name}", before: int = before, size: int = size) -> None:
            progress(label, before + min(done, size), total)

        source = Source(str(path), report, path=path, open_beside=partial(_open_beside, path))
        tick(0)
        try:
            with path.open("rb", buffering=limits.MB) as file:
                if file.seekable():
                    yield from _read_stream(file, size, source, tick)
                elif len(piped := file.read(limits.MAX_RECORD + 1)) > limits.MAX_RECORD:
                    source.skip(f"{limits.too_large('Piped input', limits.MAX_RECORD)} Save it as a file.")
                else:
                    yield from _read_stream(io.BytesIO(piped), len(piped), source, tick)
        except OSError as error:
            source.skip(f"{error.strerror or error}.")
        tick(size)
        before += size


def _read_stream(
    stream: IO[bytes], size: int, source: Source, tick: Tick, outer: _Archive | None = None
) -> Iterator[Session]:
    try:
        if size > limits.MAX_FILE:
            raise limits.too_large("The file", limits.MAX_FILE)
        start = stream.read(4)
        stream.seek(0)
        if start in (b"PK\x03\x04", b"PK\x05\x06"):
            yield from _read_zip(stream, size, source, tick, outer)
        elif decompressor := decompressor_for(start):
            unpacked = Unpacked(stream, decompressor)
            yield from _read_compressed(unpacked, size, source, lambda done: tick(stream.tell()), outer)
        else:
            yield from sessions_in(_ticking(decode(stream, source), stream, source, tick), source)
    except FormatError as error:
        source.reject(error)
    except MemoryError:
        source.skip(f"There is not enough memory to read it. {limits.MEMORY_NEEDED}")
    except (*_UNREADABLE, *MALFORMED) as error:
        source.skip(f"The file is damaged or cannot be read: {error}.")


def _ticking(records: Numbered, stream: IO[bytes], source: Source, tick: Tick) -> Numbered:
    """Report progress, and end quietly where the file stops making sense, so that what came before is kept."""
    try:
        for count, numbered in enumerate(records):
            if count % PROGRESS_RECORDS == 0 and not stream.closed:
                tick(stream.tell())
            yield numbered
    except FormatError as error:
        source.reject(error)


def _read_compressed(
    unpacked: Unpacked, size: int, source: Source, tick: Tick, outer: _Archive | None
) -> Iterator[Session]:
    sizes = outer.unpacked if outer else []
    # Files in a zip share one allowance, or many small bombs would pass where one large one does not.
    allowed = max(limits.RATIO_FROM, (outer.size if outer else size) * limits.MAX_RATIO) - sum(sizes)
    sizes.append(unpacked.size(min(allowed, limits.MAX_FILE - sum(sizes))))
    if sum(sizes) > limits.MAX_FILE:
        raise limits.too_large("Unpacked, the file", limits.MAX_FILE)
    if sizes[-1] > allowed:
        raise FormatError(f"The file unpacks to over {limits.MAX_RATIO} times its size, which is the limit.")
    if unpacked.damage:
        source.skip(f"The compressed file is {unpacked.damage}. Nothing after that point could be read.")
    if sizes[-1] or not unpacked.damage:
        with io.BufferedReader(unpacked) as stream:
            yield from sessions_in(_ticking(decode(stream, source), stream, source, tick), source)


def _read_zip(stream: IO[bytes], size: int, source: Source, tick: Tick, outer: _Archive | None) -> Iterator[Session]:
    this = outer._replace(depth=outer.depth + 1) if outer else _Archive(1, size, [])
    if this.depth > limits.MAX_ARCHIVE_DEPTH:
        raise FormatError(f"Zips are nested more than {limits.MAX_ARCHIVE_DEPTH} deep, which is the limit.")
    with zipfile.ZipFile(stream) as archive:
        if len(archive.infolist()) > limits.MAX_MEMBERS:
            raise FormatError(f"The zip holds more files than the limit of {limits.MAX_MEMBERS:,}.")
        names = samples_in(archive.namelist()) or archive.namelist()
        source.report.passed_over += [f"{source.name}/{name}" for name in _passed_over(names)]
        members = [archive.getinfo(name) for name in _candidates(names)]
        unpacked = sum(member.file_size for member in members)  # zipfile reads no more than a member declares
        this.unpacked.append(unpacked)
        if sum(this.unpacked) > limits.MAX_FILE:
            raise limits.too_large("Unpacked, the zip", limits.MAX_FILE)
        if unpacked > max(limits.RATIO_FROM, size * limits.MAX_RATIO):
            raise FormatError(f"The zip unpacks to over {limits.MAX_RATIO} times its size, which is the limit.")
        root = zipfile.Path(archive)
        for member in members:
            inner = Source(f"{source.name}/{member.filename}", source.report)
            inner.open_beside = partial(_open_beside, zipfile.Path(root.root, member.filename))
            if member.flag_bits & 1:
                inner.skip("The file is encrypted. Unpack the zip first.")
                continue
            try:
                with archive.open(_still_packed(member) if member.compress_type == _ZSTANDARD else member) as file:
                    yield from _read_stream(file, member.file_size, inner, lambda done: tick(stream.tell()), this)
            except _UNREADABLE as error:
                inner.skip(f"The file cannot be unpacked: {error}.")


def _still_packed(member: zipfile.ZipInfo) -> zipfile.ZipInfo:
    """A member that zipfile cannot unpack, described so that it hands over the packed bytes as they are."""
    packed = copy.copy(member)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
    packed.CRC = None  # type: ignore[assignment]  # the checksum is of the unpacked bytes
    return packed
