import struct
import zipfile

import zstandard

from ctxlab.core import formats
from ctxlab.core.model import Usage
from tests.support.cases import case
from tests.support.more_transcripts import MORE
from tests.support.transcripts import read_one


def test_a_sample_without_events_is_billed_from_its_totals():
    session = case("inspect-usage.eval")
    assert (session.model, session.messages[1].usage) == ("gpt-4.1", Usage(60, 3))


def test_an_eval_zip_packed_with_zstandard_gives_only_its_samples(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "run.eval", "w") as archive:
        archive.writestr("header.json", "{}")
        archive.writestr("samples/1_epoch_1.json", zstandard.compress(MORE["inspect"]))
    data = bytearray(path.read_bytes())
    struct.pack_into("<H", data, data.rindex(b"PK\x01\x02") + 10, 93)  # the last member's method
    path.write_bytes(data)
    report = formats.ReadReport()
    (session,) = formats.read(tmp_path, report)
    assert (session.messages, report.skipped) == (read_one(MORE["inspect"]).messages, [])
