"""Each piece of generated code is run, and must send what the page shows."""

import json
import shlex

import pytest
from msgspec.structs import replace
from pydantic import TypeAdapter

import ctxlab
from ctxlab.core import formats
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.editor.hand_plan import Choice as ByHand
from ctxlab.core.editor.hand_plan import HandPlan
from ctxlab.core.progress import no_progress
from ctxlab.core.replay.chats import last_history
from ctxlab.core.replay.routes import as_requests
from ctxlab.core.replay.run import Replayer
from ctxlab.core.replay.timeline import Timeline
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.sample_sessions import SAMPLES
from ctxlab.workspace.recipes import ROUTES, RouteChoice, recipes, typical
from tests.support import frameworks
from tests.support.calls import CLAUDE
from tests.support.chats import agent_run, user
from tests.support.proxy import MASK, proxy_command, tool_loop
from tests.support.shapes import ROUNDS, histories
from tests.support.shared import DATA
from tests.support.strict_provider import StrictProvider, look
from tests.support.transcripts import read_one
from tests.support.workbench import bench

SYSTEM = "Answer in few words. " * 40
TOOLS = [{"name": "read", "description": "Read a file. " * 40, "input_schema": {"type": "object"}}]
KEYS = {"responses": ("input", "instructions"), "gemini": ("contents", "systemInstruction")}
SPECS = [MASK, "window:budget=1800", "distill:keep=1,batch=100,patience=0"]


def ran(code, **names):
    exec(code, names)
    return names


def outputs(session):
    return [result.text for message in session.history() for result in message.results]


def shown(session, plan):
    """The outputs that the Prune page shows as sent."""
    return outputs(bench(session, plan).result())


def pinning(spec, session, *results):
    holders = [message.id for message in session.messages if message.results]
    return HandPlan(spec).choosing([holders[number] for number in results], ByHand("pin"))


def python_for(workspace, session, plan):
    return recipes(workspace.replays.choice(plan.spec, session, plan))["python"].code


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize("api", ROUNDS)
def test_the_python_gives_the_pages_context_on_each_apis_own_list(workspace, api, spec):
    first, *_, messages = histories(api, 8)
    key, system = KEYS.get(api, ("messages", "system"))
    request = {"model": "gpt-4o", key: messages} | ({} if api == "openai" else {system: SYSTEM})
    request |= {"tools": TOOLS} if api in ("anthropic", "responses") else {}
    session = read_one(request)
    plan = pinning(spec, session, 2)
    code = python_for(workspace, session, plan)
    sent = ran(code, messages=messages, system=SYSTEM, tools=TOOLS)["to_send"]
    assert outputs(read_one(request | {key: sent})) == shown(session, plan) != outputs(session)
    assert outputs(session)[2] in shown(session, plan)
    assert ran(code, messages=first, system=SYSTEM, tools=TOOLS)["to_send"] == first  # too short for the pin


@pytest.mark.parametrize("spec", [MASK, "window:budget=12000"])
def test_the_python_gives_the_pages_context_on_a_claude_code_logs_requests(workspace, spec):
    (session,) = ctxlab.load(SAMPLES[1].path)
    plan = pinning(spec, session, 3, 9)
    request = json.loads(formats.write(session, "anthropic"))
    sent = ran(python_for(workspace, session, plan), **request)["to_send"]
    assert outputs(read_one(request | {"messages": sent})) == shown(session, plan) != outputs(session)


LOGS = ["2026-02-49059af7", "2026-02-e44490ba", "2026-04-21d78b4e", "2026-01-19809473"]


@pytest.mark.parametrize("spec", ["distill", "distill:keep=1,batch=1000"])
@pytest.mark.parametrize("name", ["sample", *(pytest.param(name, marks=pytest.mark.data) for name in LOGS)])
def test_the_python_makes_the_cuts_that_its_routes_figures_are_of(workspace, name, spec):
    (log,) = ctxlab.load(SAMPLES[1].path if name == "sample" else DATA / f"corpus/claude-code/{name}.jsonl.zst")
    recipe, requests = recipes(workspace.replays.choice(spec, log))["python"], as_requests(log)[-1]
    replay = Replayer(requests, sees=recipe.sees).run(parse_spec(spec), net=False)
    timeline, last = Timeline(requests, replay), len(replay.turns)
    replayed = tuple(sent for message in timeline.history(last) for sent in timeline.entry(message, last).sent)
    request = json.loads(formats.write(replace(log, messages=tuple(last_history(log)), compactions=()), "anthropic"))
    sent = ran(recipe.code, **request)["to_send"]
    assert outputs(read_one(request | {"messages": sent})) == outputs(replace(requests, messages=replayed))
    bills = [Replayer(part).bill.input_usd for part in as_requests(log)]
    assert sum(bills) == pytest.approx(Replayer(log).bill.input_usd)


def test_claude_code_gets_the_plug_in_and_a_cut_to_size_gets_no_route_that_prunes_every_request(workspace):
    (log,) = ctxlab.load(SAMPLES[1].path)
    choice = workspace.replays.choice("compact:target=0.4", log)
    offered = recipes(choice)
    assert (list(offered), offered[choice.route].code) == (
        ["python", "claude-code"],
        "ctxlab claude-code install --target 40%\n",
    )
    assert "would leave" in workspace.replays.on_route(choice, [log], None, Pricing(), no_progress)


def test_the_route_is_the_one_that_most_sessions_need():
    assert typical(["codex", "claude-code", "codex", "claude-code", "claude-code"]) == 1


@pytest.mark.parametrize(
    ("model", "thinking", "prunes"),
    [
        ("claude-sonnet-4-5", "auto", True),
        ("claude-fable-5-1", "auto", False),
        ("claude-fable-5-1", "drop_block", True),
    ],
)
def test_the_python_treats_signed_thinking_as_the_page_does(workspace, model, thinking, prunes):
    *_, messages = histories("anthropic", 5)
    for reply in messages[1::2]:
        reply["content"].insert(0, {"type": "thinking", "thinking": "Next.", "signature": "c2ln"})
    session, plan = read_one({"model": model, "messages": messages}), HandPlan(MASK, thinking=thinking)
    sent = ran(python_for(workspace, session, plan), messages=messages)["to_send"]
    assert outputs(read_one(sent)) == shown(session, plan)
    assert (sent != messages) == prunes


@pytest.fixture
def provider():
    with StrictProvider() as server:
        server.script_loop()
        yield server


def use_langchain(code, provider):
    agent = ran(code, model=frameworks.langchain_model(provider, "anthropic"), tools=[look])["agent"]
    agent.invoke({"messages": frameworks.PROMPT})


def use_pydantic_ai(code, provider):
    model = frameworks.pydantic_ai_model(frameworks.async_client(provider, "anthropic"), "anthropic")
    ran(code, model=model, tools=[look])["agent"].run_sync(frameworks.PROMPT)


def use_openai_agents(code, provider):
    agent = frameworks.openai_agent(frameworks.async_client(provider, "responses"), "responses")
    ran(code, agent=agent, prompt=frameworks.PROMPT)


def use_the_proxy(code, provider):
    *_, prune, spec = shlex.split(code.splitlines()[0])
    with proxy_command(provider.url, prune, spec, "--no-record") as proxy:
        tool_loop(proxy.anthropic(), "anthropic")


USES = {
    "langchain": use_langchain,
    "pydantic-ai": use_pydantic_ai,
    "openai-agents": use_openai_agents,
    "claude-code-proxy": use_the_proxy,
}


@pytest.mark.parametrize("spec", ["mask:keep=1,step=2,exclude=a*|b", "distill:keep=1,batch=100,patience=0"])
@pytest.mark.parametrize("route", USES)
def test_each_other_route_sends_the_pages_context(provider, route, spec):
    blank = RouteChoice("none", read_one(agent_run(1)))
    USES[route](recipes(blank)[route].code, provider)
    session = read_one(provider.requests[-1])
    provider.requests.clear()
    provider.script_loop()
    USES[route](recipes(RouteChoice(spec, session))[route].code, provider)
    assert outputs(read_one(provider.requests[-1])) == shown(session, HandPlan(spec)) != outputs(session)
    assert not provider.refused


def test_context_editing_is_what_anthropics_sdk_takes(provider):
    from anthropic.types.beta import BetaClearToolUses20250919EditParam

    spec = "mask:keep=3,step=5,trigger=30000,clear_at_least=5000,exclude=Read|mcp__*,inputs=true"
    recipe = recipes(RouteChoice(spec, read_one(agent_run(1))))["context-editing"]
    ran(recipe.code, client=provider.anthropic(), request=CLAUDE | {"messages": [user("Hello.")]})
    (edit,) = provider.requests[0]["context_management"]["edits"]
    assert edit == {
        "type": "clear_tool_uses_20250919",
        "trigger": {"type": "input_tokens", "value": 30000},
        "keep": {"type": "tool_uses", "value": 3},
        "clear_at_least": {"type": "input_tokens", "value": 5000},
        "exclude_tools": ["Read"],
        "clear_tool_inputs": True,
    }
    del edit["exclude_tools"]  # its type is a protocol, which pydantic cannot check
    checker = TypeAdapter(list[BetaClearToolUses20250919EditParam], config={"arbitrary_types_allowed": True})
    assert checker.validate_python([edit]) == [edit]
    assert "context-management" in provider.received[0].headers["anthropic-beta"]
    assert "no step" in recipe.notes[1] and "no *" in recipe.notes[2]


def test_only_a_lone_mask_has_every_route():
    session = read_one(agent_run(1))
    assert tuple(recipes(RouteChoice("mask", session))) == ROUTES
    assert tuple(recipes(RouteChoice("dedupe+mask", session))) == ROUTES[:-1]


def test_what_the_store_gave_a_replay_goes_into_the_code():
    choice = RouteChoice("supersede+summarize", read_one(agent_run(1)), dismissed={"k1"}, llm="ollama:small")
    offered = recipes(choice)
    assert "'supersede+summarize:llm=ollama:small', dismissed=['k1']" in offered["python"].code
    assert "llm=ollama:small" in offered["codex"].code and "dismissed" in offered["codex"].notes[-1]


def test_a_models_name_from_a_transcript_stays_text():
    name = "x')\nraise SystemExit('"
    session = read_one(agent_run(1))
    session = replace(session, messages=tuple(replace(message, model=name) for message in session.messages))
    code = recipes(RouteChoice(MASK, session))["python"].code
    assert ran(code, messages=agent_run(1))["pruner"]._model == name
