"""What the user docs show keeps working: add to these lists, and remove only with an upgrade step in the changelog."""

import inspect
import pkgutil
import re
from collections import Counter

import pytest
import typer

from ctxlab.cli import app
from ctxlab.core.strategies.registry import BUILT_IN
from tests.support.shared import ROOT

# Each name, with the arguments that the docs give it.
NAMES = {
    "ctxlab": "Audit ChunkPruneResult Claim Conflict CtxlabError DecayLevel DecayReport DecayScore DriftReport "
    "DriftSettings Fact Message ModelUnavailableError Price PruneResult Pruned Replay Session Trouble",
    "ctxlab.embedding": "SentenceTransformerEmbedding",
    "ctxlab.integrations.langchain": "PruneMiddleware",
    "ctxlab.integrations.openai_agents": "PruneInput",
    "ctxlab.integrations.pydantic_ai": "PruneHistory",
    "ctxlab.langchain": "BiomaDehydrator Dehydrator",
    "ctxlab.llm": "ClaudeCLI OllamaLLM OpenAILLM",
    "ctxlab.plugins": "History Plan Planner Services Strategy message_tokens new_message param",
    "ctxlab.sample_sessions": "FOLDER",
}
ARGUMENTS = {
    "Pruner": "spec model thinking llm dismissed",
    "Pruner.__call__": "messages system tools pins provider model times",
    "Pruner.lookup": "handle messages",
    "Pruner.lookup_tool": "provider",
    "load": "path",
    "facts": "messages",
    "compact": "messages target system tools pins provider model folder",
    "replay": "messages spec system tools pins model price cache_seconds min_cached_tokens calibrate thinking llm",
    "drift": "messages system anchors settings llm",
    "trouble": "messages system model",
    "DeltaPrune": "llm strategy",
}
PARAMETERS = {
    "none": "",
    "distill": "strength keep inputs exclude folder clock cache_seconds budget headroom "
    "first_share share batch patience thinking",
    "memory": "budget embedding",
    "compact": "target keep exclude folder",
    "mask": "keep step trigger clear_at_least exclude inputs",
    "window": "budget step",
    "apoptosis": "half_life threshold stable_prefix user_weight assistant_weight tool_weight thinking_weight",
    "dedupe": "min_tokens keep exclude",
    "truncate": "max_tokens head scope exclude",
    "relevance": "budget recent typed_share",
    "supersede": "mode scope confidence",
    "summarize": "llm trigger keep words keep_typed",
}
FLAGS = {
    "serve": "--port --watch --no-browser --db",
    "import": "--find --db",
    "reread": "--db",
    "list": "--limit --db",
    "analyze": "--json --db",
    "cost": "--model --price --no-replay --figures-only --json --db",
    "prune": "--target -s -o --to --pin --audit --drop-block --session --redact --db",
    "compare": "-s --model --price --cache-seconds --jobs --dask --csv --figures-only --max-cost --min-recall "
    "--max-invalid-turns --baseline --json --db",
    "tune": "--min-recall --max-tokens --route --model --price --cache-seconds --jobs --dask --json --db",
    "proxy": "--upstream --port --prune --record-to --no-record --max-body --quiet --db",
    "verify": "--llm -s --turns --max-spend --max-tokens --price --show --yes --json --db",
    "strategies": "",
    "check": "--file --explain --no-explain --json",
    "status": "--file",
    "reset": "--file --yes",
}


@pytest.mark.parametrize("module", NAMES)
def test_names(module):
    assert [name for name in NAMES[module].split() if not hasattr(pkgutil.resolve_name(module), name)] == []


@pytest.mark.parametrize("name", ARGUMENTS)
def test_arguments(name):
    assert set(ARGUMENTS[name].split()) <= set(inspect.signature(pkgutil.resolve_name(f"ctxlab:{name}")).parameters)


@pytest.mark.parametrize("strategy", PARAMETERS)
def test_the_parameters_of_strategies(strategy):
    assert set(PARAMETERS[strategy].split()) <= set(BUILT_IN[strategy].model_fields)


@pytest.mark.parametrize("command", FLAGS)
def test_commands_and_flags(command):
    options = typer.main.get_command(app).commands[command].params
    assert set(FLAGS[command].split()) <= {flag for one in options for flag in (*one.opts, *one.secondary_opts)}


def test_no_class_name_is_defined_twice():
    sources = [path for folder in ("core", "ctxlab", "storage", "dashboard") for path in (ROOT / folder).rglob("*.py")]
    names = Counter(name for path in sources for name in re.findall(r"^class (\w+)", path.read_text("utf-8"), re.M))
    assert [name for name, count in names.items() if count > 1] == []
