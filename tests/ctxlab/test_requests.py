"""Requests that are easy to damage, each through `Pruner`, a wrapped client and `ctxlab prune`."""

import gzip
import json
from pathlib import Path

import pytest

import ctxlab
from ctxlab.cli import main
from ctxlab.live.calls import Capture
from ctxlab.live.clients import WrappedClient
from ctxlab.live.pruning import LivePruner
from tests.support.chats import reply
from tests.support.provider_rules import responses_refusals
from tests.support.provider_server import ProviderServer

FOLDER = Path(__file__).parents[1] / "fixtures" / "requests"
EAGER = "distill:batch=1,patience=0"


def body_of(name):
    body = json.loads(gzip.decompress((FOLDER / f"{name}.json.gz").read_bytes()))
    return body if isinstance(body, dict) else {"messages": body}


def listed(body):
    return (
        body if isinstance(body, list) else next(body[key] for key in ("messages", "contents", "input") if key in body)
    )


def case(name):
    return listed(body_of(name))


@pytest.fixture(scope="module")
def server():
    with ProviderServer() as running:
        yield running, running.anthropic(), running.openai()


@pytest.fixture(params=["pruner", "client", "command"])
def send(request, server, tmp_path, monkeypatch):
    """Gives the messages that would be sent for a case, under a spec."""

    def through_pruner(name, spec):
        return ctxlab.Pruner(spec)(case(name)).messages

    def through_client(name, spec):
        running, anthropic, openai = server
        capture = Capture(lambda call: None, LivePruner(spec))
        if name.startswith("responses"):
            WrappedClient(openai, capture).responses.create(model="gpt-5.1", input=case(name))
        elif name.startswith("gemini"):
            pytest.importorskip("google.genai")
            client = WrappedClient(running.gemini(), capture)
            contents = json.loads(json.dumps(case(name)).replace("SIG", "c2ln"))  # the SDK wants whole base64
            client.models.generate_content(model="gemini-2.5-flash", contents=contents)
            return json.loads(json.dumps(running.requests[-1]["contents"]).replace("c2ln", "SIG"))
        elif name.startswith(("bedrock", "vercel")):
            return through_pruner(name, spec)  # no client of theirs is wrapped
        else:
            WrappedClient(anthropic, capture).beta.messages.create(
                model="claude-haiku-4-5", max_tokens=9, **body_of(name)
            )
        return listed(running.requests[-1])

    def through_command(name, spec):
        monkeypatch.setenv("CTXLAB_DB", str(tmp_path / "store.db"))
        out = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        with pytest.raises(SystemExit) as ended:
            main(["prune", str(FOLDER / f"{name}.json.gz"), "-s", spec, "-o", str(out)])
        assert not ended.value.code
        return listed(json.loads(out.read_text()))

    return {"pruner": through_pruner, "client": through_client, "command": through_command}[request.param]


def kinds(messages):
    return [block["type"] for m in messages if isinstance(m.get("content"), list) for block in m["content"]]


@pytest.mark.parametrize(
    "name",
    [
        "anthropic-thread-continue",
        "anthropic-running-result",
        "anthropic-compaction-first",
        "anthropic-effort-system",
        "responses-hosted-tool-search",
        "responses-program",
        "vercel-model-messages",
        "vercel-ui-messages",
        "bedrock-converse",
        "gemini-signature",
    ],
)
def test_it_is_sent_as_it_came(send, name):
    assert send(name, "distill") == send(name, "window") == case(name)


def test_the_newest_round_outlives_a_budget_whole(send):
    assert send("bedrock-converse", "window:budget=12") == case("bedrock-converse")


def test_a_compaction_block_stays(send):
    sent = send("anthropic-compaction", "window:budget=200")
    assert sent[0] == case("anthropic-compaction")[3]


def test_system_text_stays_between_a_user_turn_and_a_reply(send):
    roles = [message["role"] for message in send("anthropic-mid-system", "window:budget=200")]
    assert roles == ["user", "system", "assistant", "user", "system", "assistant", "user"]


def test_a_server_tools_call_and_result_stay_together(send):
    sent = kinds(send("anthropic-server-tool", "apoptosis"))
    assert sent.count("server_tool_use") == sent.count("code_execution_tool_result") == 1


@pytest.mark.parametrize(
    ("name", "spec"),
    [
        ("anthropic-citation", EAGER),
        ("tool-reference", "mask:keep=2"),
        ("ask-user-answer", EAGER),
        ("ask-user-answer", "mask:keep=1"),
        ("ask-user-answer", "truncate:max_tokens=20,scope=all"),
        ("skill-output", EAGER),
        ("skill-output", "window:budget=1000"),
    ],
)
def test_the_first_result_stays_while_others_are_cut(send, name, spec):
    sent = send(name, spec)
    assert sent[:3] == case(name)[:3]
    assert len(json.dumps(sent)) < len(json.dumps(case(name)))


def test_what_an_unchanged_file_result_points_at_stays(send):
    assert send("unchanged-stub", "mask:keep=1") == case("unchanged-stub")


@pytest.mark.parametrize("spec", [EAGER, "mask:keep=1", "truncate", "apoptosis:half_life=50,tool_weight=0"])
def test_edited_output_keeps_its_schema(send, spec):
    for name in ("responses-shell", "responses-computer"):
        sent = send(name, spec)
        assert responses_refusals(sent) == []
        for item in sent:
            if item.get("type") == "shell_call_output":
                (run,) = item["output"]
                assert run.keys() == {"stdout", "stderr", "outcome"} and len(run["stdout"]) < 10_000
            elif item.get("type") == "computer_call_output":
                assert item["output"]["type"] == "computer_screenshot" and item["output"]["image_url"]


def test_half_a_character_is_replaced(send):
    assert send("lone-surrogate", "window") == [{"role": "user", "content": "Half a pear \ufffd here."}]


def loaded(name):
    (session,) = ctxlab.load(FOLDER / f"{name}.json.gz")
    return session


def test_an_import_records_a_compaction():
    assert [message.id for message in loaded("anthropic-compaction").history()] == ["3", "4", "5", "6"]


@pytest.mark.parametrize(
    "name", ["bedrock-converse", "vercel-ui-messages", "vercel-model-messages", "gemini-signature"]
)
def test_an_import_has_the_call_with_its_output(name):
    _, asked, answered, *_ = loaded(name).messages
    assert (asked.calls[0].name, asked.calls[0].id) == ("look", answered.results[0].call_id)
    assert "412 pears" in answered.results[0].text


def test_a_screenshot_counts_as_an_image():
    assert 1200 < ctxlab.Pruner("none")(case("responses-computer")[:3]).audit.tokens_before < 1300


def test_a_setting_without_content_stays():
    messages = case("anthropic-effort-system")
    del messages[2]["content"]
    assert ctxlab.Pruner("distill")(messages).messages == messages


def test_a_later_result_for_a_running_call_needs_no_status():
    messages = case("anthropic-running-result")
    del messages[4]["content"][0]["status"]
    assert ctxlab.Pruner("window:budget=10")(messages).messages[-1] == messages[-1]
    assert ctxlab.replay([*messages, reply("It failed.")], "window:budget=10").summary.invalid_turns == 0
