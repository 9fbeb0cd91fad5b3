import io
import json
import os
import re
import shutil
import tracemalloc
import zipfile

import pytest

from ctxlab.core import formats, limits
from ctxlab.core.errors import CancelledError, FormatError
from ctxlab.core.formats.discover import find_logs
from ctxlab.core.formats.io import decoding
from tests.support.cases import CASES, case
from tests.support.transcripts import (
    CHAT,
    CLAUDE_CODE,
    EXAMPLES,
    claude_user,
    document,
    jsonl,
    read_all,
    read_one,
    values_in,
)


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def test_bad_lines_are_reported_by_number_and_the_rest_is_read():
    lines = jsonl(*CLAUDE_CODE).splitlines(keepends=True)
    broken = {"type": "user", "uuid": "x", "sessionId": "s1"}
    data = b"".join([b"ent}\n", lines[0], lines[1].strip(), *lines[2:], b"[1]\n", jsonl(broken), lines[1][:-20]])
    report = formats.ReadReport()
    assert len(read_one(data, "log.jsonl", report).messages) == 4
    assert sorted(map(str, report.skipped)) == [
        "log.jsonl, line 10: The line is cut off: its JSON ends too soon.",
        "log.jsonl, line 1: The line is not valid JSON: expecting value at column 1.",
        "log.jsonl, line 8: A record is not a JSON object.",
        "log.jsonl, line 9: A record lacks 'message'.",
    ]


def test_line_separators_and_lone_surrogates_are_text():
    line = claude_user("u1", None, "a\u2028b\x85c \ud83d")
    data = json.dumps(line, ensure_ascii=False).encode("utf-8", "backslashreplace") + b"\n"
    session = read_one(data)
    assert session.messages[0].text == "a\u2028b\x85c \ud83d"
    assert values_in(formats.write(session)) == [line]
    assert "\\ud83d" in formats.write(session, "markdown").decode()


def test_a_list_is_streamed_and_a_cut_off_one_gives_what_it_has(monkeypatch):
    monkeypatch.setattr(decoding, "READ_CHARS", 7)
    data = document([{"messages": CHAT, "n": number} for number in range(5)])
    assert len(read_all(data)) == 5
    report = formats.ReadReport()
    assert len(read_all(data[:-40], report=report)) == 4
    assert [(problem.line, "cut off" in problem.reason) for problem in report.skipped] == [
        (data[:-40].count(b"\n") + 1, True)
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "is empty"),
        (b"[]", "list is empty"),
        (b'{"a": 1}', "has the keys a"),
        (b'{"messages": []}', "holds no messages"),
        (EXAMPLES["openai-chat"][:-30], "cut off"),
        (b'{\n"messages": [oops, "and a good deal more"]}', "line 2: The file is not valid JSON"),
        (b"Dear diary", "not JSON, a CSV"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\r", "binary"),
        (b"PK\x03\x04broken", "damaged"),
        (zipped({"a.png": b"x"}), "holds no transcript"),
        (b"[" * 100_000, "nests more than 200"),
        (b'{"role": "user", "content": "x", "deep": ' + b"[" * 300 + b"]" * 300 + b"}\n", "nests more than 200"),
        (zipped({"a.zip": zipped({"b.zip": zipped({"c.json": EXAMPLES["openai-chat"]})})}), "nested more than 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_with_nothing_readable_names_itself_and_the_cause(data, cause):
    with pytest.raises(FormatError, match=f"^upload.*{cause}"):
        read_all(data, "upload")


@pytest.mark.parametrize(
    ("limit", "data", "cause"),
    [
        ("MAX_FILE", EXAMPLES["pi"], "The file is larger"),
        ("MAX_FILE", zipped({"a.json": b" " * 9000}), "Unpacked, the zip is larger"),
        ("MAX_RECORD", jsonl({"x": "x" * 900}, {}), "line 1: The line is larger"),
        ("MAX_RECORD", EXAMPLES["otel"], "One JSON value is larger"),
        ("MAX_RECORD", EXAMPLES["text"] * 90, "The text is larger"),
        ("RATIO_FROM", zipped({"a.json": b" " * 10**6}), "over 300 times its size"),
        ("MAX_MEMBERS", zipped({str(number): b"" for number in range(501)}), "more files than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits(monkeypatch, limit, data, cause):
    monkeypatch.setattr(limits, limit, 500)
    with pytest.raises(FormatError, match=cause):
        read_all(data)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="pipes have no path here")
def test_a_pipe_is_read_whole_or_refused(monkeypatch):
    def piped():
        out, into = os.pipe()
        with open(into, "wb") as file:
            file.write(EXAMPLES["pi"])
        with open(out, "rb"):
            return list(formats.read(f"/dev/fd/{out}"))

    assert piped()[0].messages == read_one(EXAMPLES["pi"]).messages
    monkeypatch.setattr(limits, "MAX_RECORD", 500)
    with pytest.raises(FormatError, match="Piped input is larger"):
        piped()


def test_a_folder_with_a_zip_and_bad_files(tmp_path):
    (tmp_path / "sub").mkdir()
    export = {"conversations.json": EXAMPLES["chatgpt"], "user.json": b"{}", "a.png": b"x", "__MACOSX/._a.json": b"x"}
    files = {
        "bad.json": b"{",
        "export.zip": zipped(export),
        "log.jsonl": EXAMPLES["pi"],
        "sub/log.jsonl": EXAMPLES["pi"],
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    report, steps = formats.ReadReport(), []
    sessions = list(formats.read(tmp_path, report, lambda label, done, total: steps.append((done, total))))
    assert [session.format for session in sessions] == ["chatgpt", "pi", "pi"]
    assert len({session.id for session in sessions}) == 3
    assert [os.path.basename(problem.file) for problem in report.skipped] == ["bad.json", "user.json"]
    assert steps[-1] == (sum(map(len, files.values())),) * 2
    assert {name: (tmp_path / name).read_bytes() for name in files} == files


def test_cancelling_and_a_missing_path(tmp_path):
    def cancel(label, done, total):
        if done:
            raise CancelledError

    (tmp_path / "log.jsonl").write_bytes(EXAMPLES["pi"])
    with pytest.raises(CancelledError):
        list(formats.read(tmp_path, progress=cancel))
    with pytest.raises(FormatError, match=r"nowhere\.json: There is no such file"):
        formats.read(tmp_path / "nowhere.json")


def test_find_logs(home, tmp_path, monkeypatch):
    assert find_logs() == []
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    logs = [
        home / ".claude/projects/app/s1/subagents/agent-1.jsonl",
        tmp_path / "sessions/2025/03/01/rollout-1.jsonl",
        home / ".gemini/tmp/app/chats/session-1.json",
        home / ".pi/agent/sessions/--app--/1.jsonl",
        home / ".factory/sessions/-app/1.jsonl",
        home / ".cursor/projects/app/agent-transcripts/1/1.jsonl",
        home / ".local/share/amp/threads/T-1.json",
        home / ".copilot/session-state/1/events.jsonl",
        home / ".qwen/projects/app/chats/1.jsonl",
        home / ".cline/data/sessions/1/1.messages.json",
        home / ".vscode-server/data/User/workspaceStorage/1/chatSessions/1.jsonl",
    ]
    for age, path in enumerate([*logs, home / ".claude/settings.json", home / ".gemini/tmp/app/logs.json"]):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("{}")
        os.utime(path, (0, 1e9 - age))
    assert find_logs() == [path.resolve() for path in logs]


def test_a_log_whose_first_line_is_very_long_is_still_lines(monkeypatch):
    monkeypatch.setattr(decoding, "HEAD_BYTES", 20)
    report = formats.ReadReport()
    session = read_one(jsonl(*CHAT[:2]) + b"oops\n" + jsonl(*CHAT[2:]), report=report)
    assert (formats.write(session).count(b"\n"), [problem.line for problem in report.skipped]) == (4, [3])
    assert formats.suffix("openai-chat", read_one(jsonl({"messages": CHAT}), "compact.json")) == ".json"


def test_a_damaged_zip_is_named_and_so_are_the_files_passed_over(tmp_path):
    shutil.copy(CASES / "badlzma.zip", tmp_path)
    for name in ("chat.json", "chat.log", "a.png", "b.png"):
        (tmp_path / name).write_bytes(EXAMPLES["openai-chat"])
    report = formats.ReadReport()
    assert len(list(formats.read(tmp_path, report))) == 1
    assert re.search(r"badlzma\.zip.*damaged", str(report.skipped[0]))
    assert report.passed_over_by_type() == [f"{tmp_path / 'a.png'}, {tmp_path / 'b.png'}", str(tmp_path / "chat.log")]


def test_an_integer_of_thousands_of_digits_is_kept_as_text():
    data = b'{"role": "user", "content": "Hi", "n": ' + b"7" * 5000 + b"}"
    for saved in (b"[" + data + b"]", data + b"\n" + data):
        assert read_one(saved).messages[0].raw["n"] == "7" * 5000


@pytest.mark.filterwarnings("error")
def test_no_file_is_left_open(tmp_path):
    for name in ("openai-chat", "text"):
        (tmp_path / f"{name}.txt").write_bytes(EXAMPLES[name])
    assert len(list(formats.read(tmp_path))) == 2


def test_a_line_past_the_limit_is_held_only_once(monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORD", 8 * limits.MB)
    monkeypatch.setattr(decoding, "READ_CHARS", limits.MB // 8)
    data = b"{}\n" + b"x" * 10 * limits.MB
    tracemalloc.start()
    with pytest.raises(FormatError, match="line 2: The line is larger"):
        read_all(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * limits.MAX_RECORD


def test_markdown_sends_no_control_code_to_a_terminal():
    assert not re.search(rb"[\x07\x1b]", formats.write(case("escape.json"), "markdown"))
