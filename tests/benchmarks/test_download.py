import json
import re
import subprocess

import pytest
import zstandard

from benchmarks import download
from benchmarks.common import DATA_VARIABLE, reference_data
from tests.support.shared import DATA, needs_data

LOG = b'{"n": 0}\n{"n": 1}\n{"n": 2}\n'


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """Downloads (file, path, part) rows from a local repository, whose newest commit is not the listed one."""
    repository = tmp_path / "host" / "team" / "logs"
    (repository / "-Users-ann-app").mkdir(parents=True)
    (repository / "-Users-ann-app" / "log.jsonl").write_bytes(LOG)
    (repository / "runs.json").write_text('[{"n": 0}, {"n": 1}, {"n": 2}]')

    def git(*arguments):
        command = ["git", "-C", repository, "-c", "user.name=Ann", "-c", "user.email=ann@example.com", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    git("init")
    git("config", "uploadpack.allowFilter", "true")
    git("add", ".")
    git("commit", "-m", "Add logs")
    commit = git("rev-parse", "HEAD")
    (repository / "runs.json").write_text("[]")
    git("commit", "-am", "Empty the runs")
    monkeypatch.setenv(DATA_VARIABLE, str(tmp_path / "data"))

    def run(*rows, name="team/logs"):
        lines = [download.PublicFile._fields, *((file, name, commit, path, part, "MIT") for file, path, part in rows)]
        (tmp_path / "sources.tsv").write_text("".join("\t".join(line) + "\n" for line in lines))
        download.main(["--sources", str(tmp_path / "sources.tsv"), "--host", (tmp_path / "host").as_uri()])

    return run


def test_files_and_parts_of_files_arrive_in_the_layout_that_benchmarks_read(fetch):
    fetch(
        ("transcripts/a/log.jsonl", "-Users-*-app/log.jsonl", ""),
        ("corpus/log.jsonl.zst", "-Users-ann-app/log.jsonl", ""),
        ("lines.jsonl", "-Users-ann-app/log.jsonl", "lines 0:2"),
        ("item.json", "runs.json", "item 1"),
        ("items.json", "runs.json", "items 2:3"),
    )
    folder = reference_data()
    assert (folder / "transcripts/a/log.jsonl").read_bytes() == LOG
    assert zstandard.decompress((folder / "corpus/log.jsonl.zst").read_bytes()) == LOG
    assert (folder / "lines.jsonl").read_bytes() == b'{"n": 0}\n{"n": 1}\n'
    assert json.loads((folder / "item.json").read_bytes()) == {"n": 1}
    assert json.loads((folder / "items.json").read_bytes()) == [{"n": 2}]


def test_a_missing_file_is_named_and_the_others_arrive(fetch):
    with pytest.raises(SystemExit, match=r"gone\.json: 0 files in team/logs match nowhere\.json"):
        fetch(("gone.json", "nowhere.json", ""), ("runs.json", "runs.json", ""))
    assert [path.name for path in reference_data().iterdir()] == ["runs.json"]


def test_a_missing_repository_is_named(fetch):
    with pytest.raises(SystemExit, match=r"runs\.json: .*team/gone"):
        fetch(("runs.json", "runs.json", ""), name="team/gone")


def test_a_file_that_is_there_is_left_alone(fetch):
    fetch(("runs.json", "runs.json", ""))
    (reference_data() / "runs.json").write_text("mine")
    fetch(("runs.json", "runs.json", ""))
    assert (reference_data() / "runs.json").read_text() == "mine"


def test_without_data_a_benchmark_says_how_to_get_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv(DATA_VARIABLE, str(tmp_path / "absent"))
    with pytest.raises(SystemExit):
        reference_data()
    assert "python -m benchmarks.download" in capsys.readouterr().err


def test_every_source_is_pinned_and_has_a_licence():
    sources = download.read_sources(download.SOURCES)
    assert len({source.file for source in sources}) == len(sources) > 0
    for source in sources:
        assert re.fullmatch(r"[0-9a-f]{40}", source.commit), source
        assert re.fullmatch(r"|item \d+|(items|lines) \d+:\d+", source.part), source
        assert source.licence, source


@needs_data
def test_the_list_names_the_transcripts_that_the_figures_come_from():
    listed = {source.file for source in download.read_sources(download.SOURCES)}
    files = [
        path for name in ("transcripts", "corpus", "teams") for path in (DATA / name).glob("*/**/*") if path.is_file()
    ]
    assert {path.relative_to(DATA).as_posix() for path in files if "LICENSES" not in path.parts} <= listed
