import json
import sys

import pytest

from ctxlab.core.backends.llm import AnthropicLLM, ClaudeCLI, OllamaLLM, OpenAILLM, ask, llm_name, make_llm
from ctxlab.core.errors import ModelUnavailableError, SpecError
from tests.support.llm_server import PROVIDERS, llm_server

every_provider = pytest.mark.parametrize("provider", PROVIDERS)


@pytest.fixture
def server():
    with llm_server(str.upper) as running:
        yield running


@every_provider
def test_answers_after_rate_limits(server, provider):
    server.faults = [429, 500]
    assert server.llm(provider).generate("half a pair: \ud83d") == "HALF A PAIR: ?"
    assert [body["model"] for _, body in server.requests] == ["test-model"] * 3


@every_provider
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (429, "rate limit"),
        (401, "key"),
        ("hang", "timed out"),
        ("html", "could not be read"),
        ("refusal", "refused"),
        ("cut", "cut short"),
    ],
)
def test_a_failure_has_a_cause_and_never_shows_the_key(server, provider, fault, cause):
    llm = server.llm(provider, retries=0, timeout=0.2 if fault == "hang" else 30)
    server.faults = [fault, fault]
    with pytest.raises(ModelUnavailableError, match=cause) as raised:
        ask(llm, "hello")
    assert "sk-test" not in str(raised.value)
    assert llm.generate("hello") is None


def test_the_environment_names_the_server(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-private")
    monkeypatch.setenv("OLLAMA_HOST", server.url.removeprefix("http://"))
    assert make_llm("openai:a").generate("x") == make_llm("ollama:gemma3:4b").generate("x") == "X"
    (to_openai, _), (to_ollama, body) = server.requests
    assert "sk-private" in to_openai["Authorization"]
    assert "sk-private" not in to_ollama["Authorization"]
    assert body["model"] == "gemma3:4b"


def test_a_missing_key_is_named(server):
    with pytest.raises(ModelUnavailableError, match="ANTHROPIC_API_KEY is not set"):
        ask(AnthropicLLM(base_url=server.url), "hello")
    assert not server.requests


def test_destinations_name_the_host_and_no_secret():
    assert AnthropicLLM().destination == "Anthropic at api.anthropic.com"
    assert OllamaLLM().destination == "Ollama at localhost:11434"
    local = OpenAILLM(base_url="http://me:secret@127.0.0.1:8000/v1?key=secret")
    assert local.destination == "the OpenAI-compatible server at 127.0.0.1:8000"
    assert llm_name(local) != llm_name(OpenAILLM())


def test_an_unknown_provider_lists_the_known_ones():
    with pytest.raises(SpecError, match="anthropic, openai, ollama, claude-cli"):
        make_llm("gpt-4o")


def test_the_errors_of_a_users_own_llm_are_ours():
    class Broken:
        def generate(self, prompt):
            raise RuntimeError("out of memory")

    with pytest.raises(ModelUnavailableError, match="out of memory"):
        ask(Broken(), "hello")


@pytest.fixture
def claude(tmp_path, monkeypatch):
    def install(source):
        program = tmp_path / "claude"
        program.write_text(f"#!{sys.executable}\nimport json, os, sys, time\n{source}\n")
        program.chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    return install


def test_the_claude_program_gets_the_prompt_on_standard_input_and_no_tools(claude):
    claude("print(json.dumps([sys.argv[1:], sys.stdin.read(), os.listdir()]))")
    arguments, prompt, folder = json.loads(ClaudeCLI("haiku").generate("--help $(date)"))
    assert (prompt, folder) == ("--help $(date)", [])
    assert arguments[arguments.index("--tools") + 1] == ""
    assert arguments[-2:] == ["--model", "haiku"]


@pytest.mark.parametrize(
    ("source", "timeout", "cause"),
    [
        (None, 30, "not installed"),
        ("sys.exit('Not logged in')", 30, "Not logged in"),
        ("time.sleep(9)", 0.2, "timed out"),
        ("", 30, "empty"),
    ],
)
def test_failures_of_the_claude_program(claude, source, timeout, cause):
    if source is not None:
        claude(source)
    with pytest.raises(ModelUnavailableError, match=cause):
        ask(ClaudeCLI(timeout=timeout, retries=0), "hello")


def test_the_claude_program_is_tried_again(claude, tmp_path):
    mark = str(tmp_path / "tried")
    claude(f"if not os.path.exists({mark!r}): open({mark!r}, 'w'); sys.exit(1)\nprint('second time')")
    assert ClaudeCLI().generate("hello") == "second time"


def test_a_prompt_that_ollama_cut_to_its_context_is_a_failure(server):
    server.faults = ["small context"]
    with pytest.raises(ModelUnavailableError, match=r"only 4,096 tokens.*OLLAMA_CONTEXT_LENGTH"):
        ask(server.llm("ollama"), "word " * 20_000)


def test_two_objects_of_the_users_own_class_have_two_names():
    class Own:
        def generate(self, prompt):
            return prompt

    first, second = Own(), Own()
    assert llm_name(first) == llm_name(first) != llm_name(second)
