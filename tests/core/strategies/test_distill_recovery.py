import os
import re
import stat
import time
from pathlib import Path

import pydantic
import pytest

import ctxlab
from ctxlab.core.strategies.distill import originals
from ctxlab.core.strategies.distill.lookup import NOT_FOUND
from tests.support.chats import agent_run, bulk, call, user


def handle_in(text):
    return re.search(r"handle (\w+)", text)[1]


@pytest.mark.parametrize("spec", ["distill", "truncate:max_tokens=200+distill"])
def test_a_handle_brings_back_the_recorded_text_even_after_a_restart(spec):
    messages, pruner = agent_run(60, tool="lint"), ctxlab.Pruner(spec)
    handle = handle_in(pruner(messages).messages[3]["content"])
    assert pruner.lookup(handle) == ctxlab.Pruner(spec).lookup(handle, messages) == bulk(0)


def test_a_cut_argument_can_be_looked_up():
    messages, pruner = agent_run(60), ctxlab.Pruner("compact:target=0.2")
    messages[2] = call("c0", "write", path="notes.txt", content=bulk(77))
    note = pruner(messages).messages[3]["content"].partition("Left out of the call, its content")[2]
    assert pruner.lookup(handle_in(note)) == bulk(77)


@pytest.mark.parametrize(
    "handle", ["../../secret.txt", "", "0" * 12, None, {"a": 1}, "\x00", "f" * 10**6], ids=range(7)
)
def test_a_handle_that_the_conversation_lacks_gets_a_sentence(handle):
    assert ctxlab.Pruner().lookup(handle, agent_run(3)) == NOT_FOUND


def test_one_conversation_cannot_look_up_another_through_a_shared_folder(tmp_path):
    pruner = ctxlab.Pruner(f"distill:folder={tmp_path}")
    pruner(agent_run(60))
    assert pruner.lookup(originals.handle_of(bulk(5)), agent_run(2)) == NOT_FOUND


def test_with_a_folder_the_note_names_a_file_that_only_its_owner_reads(tmp_path):
    note = ctxlab.Pruner(f"distill:folder={tmp_path / 'cuts'}")(agent_run(60)).messages[3]["content"]
    path = Path(re.search(r"all in (\S+\.txt)", note)[1])
    assert path.read_text() == bulk(0)
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]


@pytest.mark.parametrize("spec", ["distill:", "compact:target=0.1,"])
def test_files_that_another_process_has_swept_are_there_again_for_the_next_request(spec, tmp_path):
    pruner, messages = ctxlab.Pruner(f"{spec}folder={tmp_path}"), agent_run(60)
    pruner(messages[:-1])
    for path in tmp_path.iterdir():
        path.unlink()
    named = re.findall(r"all in (\S+\.txt)", str(pruner([*messages, user("And the docs.")]).messages))
    assert len(named) > 20
    assert all(Path(path).is_file() for path in named)


def test_a_replay_keeps_nothing(tmp_path):
    assert ctxlab.replay(agent_run(60), f"distill:folder={tmp_path / 'cuts'}").summary.relative_tokens < 1
    assert not (tmp_path / "cuts").exists()


def test_a_folder_that_cannot_be_written_is_logged_once_and_stops_nothing(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert ctxlab.Pruner(f"distill:folder={tmp_path / 'file/cuts'}")(agent_run(60)).audit.reduction > 0.3
    assert caplog.text.count("cannot keep cut text") == 1


def test_old_and_surplus_originals_go_and_other_files_stay(tmp_path, monkeypatch):
    monkeypatch.setattr(originals, "MAX_BYTES", 10_000)
    old, own = originals.path_of("0" * 12, str(tmp_path)), tmp_path / "cut-notes.txt"
    for path in (old, own):
        path.touch()
        os.utime(path, (0, time.time() - 8 * 86_400))
    keeper = originals.Originals()
    keeper.keep({originals.path_of("1" * 12, str(tmp_path)): bulk(0)})
    assert (old.exists(), own.exists()) == (False, True)
    for number in range(40):
        keeper.keep({originals.path_of(f"{number:012}", str(tmp_path)): bulk(number)})
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 10_000


def test_the_tool_definitions_fit_the_sdks_types():
    from anthropic.types import ToolParam
    from google.genai.types import Tool
    from openai.types.chat import ChatCompletionFunctionToolParam
    from openai.types.responses import FunctionToolParam

    kinds = {
        "openai": ChatCompletionFunctionToolParam,
        "responses": FunctionToolParam,
        "anthropic": ToolParam,
        "gemini": Tool,
    }
    for provider, kind in kinds.items():
        assert "read_cut" in str(pydantic.TypeAdapter(kind).validate_python(ctxlab.Pruner.lookup_tool(provider)))
    with pytest.raises(ctxlab.CtxlabError, match="Choose from"):
        ctxlab.Pruner.lookup_tool("nobody")


def test_a_folder_that_cannot_be_one_is_refused(tmp_path):
    (tmp_path / "file").touch()
    for folder, cause in ((tmp_path / "file", "is a file"), ("~no-such-user/cuts", "no such home")):
        with pytest.raises(ctxlab.CtxlabError, match=cause):
            ctxlab.Pruner(f'distill:folder="{folder}"')
