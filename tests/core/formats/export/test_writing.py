import json

import pytest

from ctxlab.core import formats
from ctxlab.core.errors import FormatError
from ctxlab.core.providers.chat import read_messages
from tests.support.transcripts import CHAT, EXAMPLES, jsonl, read_all, read_one


def test_an_export_never_replaces_a_file(tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_bytes(EXAMPLES["claude-code"])
    (session,) = formats.read(log)
    with pytest.raises(FormatError, match="already exists"):
        formats.write_file(session, log)
    assert log.read_bytes() == EXAMPLES["claude-code"]
    assert formats.write_file(session, tmp_path / "new.jsonl").read_bytes() == formats.write(session)
    with pytest.raises(FormatError, match="cannot be written"):
        formats.write_file(session, tmp_path / "missing" / "new.jsonl")


def test_defaults_and_suffixes():
    names = [formats.default_format(read_one(EXAMPLES[name])) for name in ("codex", "chatgpt", "claude-ai")]
    assert names == ["codex", "openai-chat", "anthropic"]
    assert [formats.suffix(name) for name in ("codex", "openai-chat", "markdown")] == [".jsonl", ".json", ".md"]
    assert formats.suffix("openai-chat", read_one(jsonl(*CHAT))) == ".jsonl"


def test_what_cannot_be_written_says_what_can():
    session = read_one(EXAMPLES["pi"])
    for name in ("yaml", "codex"):
        with pytest.raises(FormatError, match=r"Choose from: .*markdown"):
            formats.write(session, name)
    with pytest.raises(FormatError, match="holds one session"):
        formats.write([session, session])


def test_several_sessions_convert_to_one_a_line():
    sessions = [read_one(EXAMPLES[name]) for name in ("pi", "openai-chat", "codex")]
    assert len(read_all(formats.write(sessions, "openai-chat"))) == 3
    assert formats.suffix("openai-chat", sessions) == ".jsonl"


def test_tools_are_respelled():
    tool = {"name": "read", "description": "Reads.", "parameters": {"type": "object"}}
    session = read_messages(CHAT, tools=[{"type": "function", "function": tool}])
    assert json.loads(formats.write(session)) == {"messages": CHAT, "tools": list(session.tools)}
    assert json.loads(formats.write(session, "anthropic"))["tools"] == [
        {"name": "read", "description": "Reads.", "input_schema": {"type": "object"}}
    ]


def test_markdown_shows_markup_as_text():
    markup = "![x](x.png) $1$\n```\n# out"
    page = formats.write(read_messages([{"role": "user", "content": markup}]), "markdown").decode()
    assert page == f"# \\!x \\$1\\$ out\n\n## User\n\n````text\n{markup}\n````\n"
