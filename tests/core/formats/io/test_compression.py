import gzip
import io
import zipfile

import pytest
import zstandard
from msgspec.structs import replace

from ctxlab.core import formats, limits
from ctxlab.core.errors import FormatError
from ctxlab.core.formats.discover import find_logs
from tests.support.transcripts import EXAMPLES, jsonl, read_all, read_one

PACKERS = {".gz": gzip.compress, ".zst": zstandard.compress}
pytestmark = pytest.mark.parametrize("suffix", PACKERS)


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def test_a_compressed_file_gives_the_plain_files_session(suffix):
    for name, data in EXAMPLES.items():
        packed = read_one(PACKERS[suffix](data), f"log.json{suffix}")
        assert replace(packed, source="log.json") == read_one(data, "log.json"), name


def test_found_in_folders_zips_and_agents_homes(suffix, home):
    (folder := home / ".codex/sessions/2026").mkdir(parents=True)
    (path := folder / f"rollout-old.jsonl{suffix}").write_bytes(PACKERS[suffix](EXAMPLES["codex"]))
    assert find_logs() == [path]
    assert [session.format for session in formats.read(folder)] == ["codex"]
    assert read_one(zipped({path.name: path.read_bytes()})).format == "codex"


def test_every_frame_is_read_and_a_cut_is_reported(suffix):
    frames = [PACKERS[suffix](jsonl({"role": "user", "content": word})) for word in ("one", "two", "three")]
    assert len(read_one(b"".join(frames)).messages) == 3
    report = formats.ReadReport()
    assert len(read_one(b"".join(frames[:2]) + frames[2][:12], report=report).messages) == 2
    assert "cut off" in report.skipped[0].reason
    with pytest.raises(FormatError, match="damaged"):
        read_all(frames[0][:4] + b"\xff" * 40)


def test_a_bomb_is_refused_alone_or_shared_out_in_a_zip(suffix, monkeypatch):
    monkeypatch.setattr(limits, "RATIO_FROM", limits.MB)
    with pytest.raises(FormatError, match="300 times its size"):
        read_all(PACKERS[suffix](b"\n" * 8 * limits.MB))
    small, report = PACKERS[suffix](b"User: " + b"a" * (limits.MB * 2 // 3)), formats.ReadReport()
    assert len(read_all(zipped({f"{n}.txt{suffix}": small for n in range(5)}), report=report)) == 1
    assert len(report.skipped) == 4
