import json

import pytest

import ctxlab
from ctxlab.core.model import ToolCall, ToolResult
from ctxlab.core.tool_calls import Action, reports_failure
from tests.support.chats import agent_run, bulk, call, reply, user


def action(name, output="", **arguments):
    return Action(ToolCall("c", name, json.dumps(arguments)), ToolResult("c", output))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("bash", {"command": "cat AGENTS.md | head -100"}),
        ("bash", {"command": "tail -n 200 AGENTS.md"}),
        ("bash", {"command": "cd /repo && cat README.md CLAUDE.md 2>/dev/null || true"}),
        ("bash", {"command": "pwd; sed -n '1,220p' \"my skills/pdf/SKILL.md\" 2>&1"}),
        ("bash", {"command": "if [ -f AGENTS.md ]; then cat AGENTS.md; fi"}),
        ("bash", {"command": "cat < AGENTS.md"}),
        ("bash", {"command": "bash -lc 'nl -ba docs/AGENTS.md | sed -n 1,80p'"}),
        ("shell", {"command": ["bash", "-lc", "head -50 AGENTS.md"]}),
        ("shell", {"command": ["cat", "AGENTS.md"]}),
        ("exec_command", {"cmd": r"Get-Content C:\repo\AGENTS.md -Raw"}),
        ("read_file", {"filename": "AGENTS.md"}),
        ("mcp__fs__read_text_file", {"path": "/repo/.cursorrules"}),
        ("read_many_files", {"paths": ["a.py", "GEMINI.md"]}),
        ("str_replace_editor", {"command": "view", "path": "/repo/AGENTS.md"}),
    ],
)
def test_rules_stay_however_they_were_read(name, arguments):
    messages = agent_run(5)
    messages[2] = call("c0", name, **arguments)
    assert ctxlab.Pruner("mask:keep=1")(messages).messages[3]["content"] == bulk(0)


@pytest.mark.parametrize(
    "command", ["cat > AGENTS.md <<EOF\nx\nEOF", "sed -i s/a/b/ AGENTS.md", "ls AGENTS.md | head", "cat MY-AGENTS.md"]
)
def test_a_command_that_does_not_show_rules_is_not_protected(command):
    messages = agent_run(5)
    messages[2] = call("c0", "bash", command=command)
    assert ctxlab.Pruner("mask:keep=1")(messages).messages[3]["content"] != bulk(0)


def test_rules_stay_for_an_agent_without_tool_calls():
    messages = [user("Fix it.")]
    for number, command in enumerate(["cat AGENTS.md | head", "ls", "pwd", "date"]):
        output = f"<returncode>0</returncode>\n<output>\n{bulk(number)}\n</output>"
        messages += [reply(f"```bash\n{command}\n```"), user(output)]
    sent = ctxlab.Pruner("mask:keep=1")(messages).messages
    assert sent[2] == messages[2]
    assert sent[4] != messages[4]


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "file"),
    [
        ("Read", {"file_path": "a/b.py"}, "read", "a/b.py"),
        ("Read", {"file_path": "a/b.py", "offset": 5}, "span", "a/b.py"),
        ("Bash", {"command": "sed -n '1,9p' a/b_test.go"}, "span", "a/b_test.go"),
        ("Bash", {"command": "cat test/a.py | grep x"}, "read", "test/a.py"),
        ("Bash", {"command": "cat a.py b.py"}, "read", None),
        ("Bash", {"command": "go test ./... | tail -5"}, "run", None),
        ("Grep", {"pattern": "x", "path": "src"}, "search", None),
        ("Edit", {"file_path": "b.py"}, "edit", "b.py"),
        ("write_stdin", {"chars": ""}, "other", None),
    ],
)
def test_the_kind_and_the_file(name, arguments, kind, file):
    found = action(name, **arguments)
    assert (found.kind, found.file) == (kind, file)


def test_no_match_is_not_a_failure_but_another_status_is():
    assert not action("bash", "Exit code 1", command="grep x a.py").failed
    assert action("bash", "Exit code 1", command="make").failed


def test_lines_that_report_a_failure():
    failing = ["--- FAIL: TestCart", "2 failed, 9 passed", "not ok 3 - total", "a.ts(3,1): error TS2304: x", "  ✕ adds"]
    passing = ["0 failed, 9 passed", "ok  cart 0.2s", "--- PASS: TestFailover", "failures: 0"]
    assert [line for line in failing + passing if reports_failure(line)] == failing
