import ctxlab
from ctxlab.sample_sessions import SAMPLES
from ctxlab.storage.store import Store

SUPPORT, AGENT = SAMPLES[0].path, SAMPLES[1].path


def test_import_says_what_it_read_and_skipped_and_can_be_repeated(run, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    lines = AGENT.read_text().split("\n")
    (folder / "run.jsonl").write_text("\n".join([*lines[:4], "{broken", *lines[4:]]))
    (folder / "notes.json").write_text("{}")
    first = run("import", folder)
    assert "run.jsonl: claude-code, 1 session, 116 messages" in first.stdout
    assert "run.jsonl, line 5" in first.stderr
    assert "notes.json" in first.stderr
    assert "1 unchanged" in run("import", folder).stdout
    assert "Fixing a rejected billing export" in run("list", "billing").stdout


def test_a_store_is_a_source_too_and_is_left_unchanged(run, tmp_path):
    run("import", SUPPORT, "--db", other := tmp_path / "other.db")
    before = other.read_bytes()
    assert "1 added" in run("import", other).stdout
    assert ctxlab.load(other) == ctxlab.load(SUPPORT)
    assert other.read_bytes() == before


def test_the_default_store_is_in_the_users_data_folder(run, home, monkeypatch):
    monkeypatch.delenv("CTXLAB_DB")
    run("import", SUPPORT)
    (path,) = home.rglob("ctxlab.db")
    with Store(path) as store:
        assert store.count() == 1
