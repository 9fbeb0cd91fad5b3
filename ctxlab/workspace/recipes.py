"""What to paste to use a strategy, for each route by which it can be shipped."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import mode
from typing import Any, Literal, NamedTuple

from ctxlab.core.formats.export.request import api_of, has_system_apart, positions
from ctxlab.core.model import Session
from ctxlab.core.pruning.strategy import Strategy, format_spec
from ctxlab.core.pruning.thinking import ThinkingMode, binds_prefix
from ctxlab.core.replay.run import Inputs
from ctxlab.core.strategies.compact import Compact
from ctxlab.core.strategies.distill import Distill
from ctxlab.core.strategies.mask import Mask
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.strategies.summarize import Summarize
from ctxlab.core.strategies.supersede import Supersede

ROUTES = (
    "python",
    "langchain",
    "pydantic-ai",
    "openai-agents",
    "claude-code",
    "claude-code-proxy",
    "codex",
    "sdk",
    "context-editing",
)

PLUGIN_TARGET = 0.1
PROXY = "http://127.0.0.1:8787"
ANTHROPIC, OPENAI = "https://api.anthropic.com", "https://api.openai.com"
_BY_FORMAT = {
    "claude-code": "claude-code",
    "codex": "codex",
    "langchain": "langchain",
    "pydantic-ai": "pydantic-ai",
    "vercel": "sdk",
    "vercel-ui": "sdk",
}
_LISTS = {
    "openai": "OpenAI chat messages",
    "anthropic": "Anthropic messages",
    "responses": "Responses items",
    "gemini": "Gemini contents",
    "bedrock": "Converse messages",
    "vercel": "the AI SDK's model messages",
    "vercel-ui": "the AI SDK's UI messages",
}
_DROP_BLOCK = (
    'Each request must set thinking.block_binding.prefix_mismatch_behavior to "drop_block", or Anthropic refuses it.'
)


class Recipe(NamedTuple):
    label: str
    language: Literal["python", "bash"]
    code: str
    notes: tuple[str, ...] = ()
    sees: Inputs | None = "request"  # what its code is given; None for the plug-in, which takes no spec


@dataclass(frozen=True)
class RouteChoice:
    """A spec, and all else that its figures were worked out with."""

    spec: str
    session: Session  # the one that the figures are of, or the largest of several
    by_hand: bool = False  # messages were cut or kept by hand too
    model: str | None = None  # in place of the recorded one
    thinking: ThinkingMode = "auto"
    pins: Collection[str] = ()
    dismissed: Collection[str] = ()
    llm: str | None = None  # that wrote the summaries

    @property
    def route(self) -> str:
        """The likeliest, by where the session came from."""
        route = "python" if self.pins else _BY_FORMAT.get(self.session.format, "python")
        return route if route == "claude-code" or not self.once else "python"

    @property
    def once(self) -> bool:
        """Whether the spec cuts a transcript now, rather than before every request."""
        return any(strategy.once for strategy in parse_spec(self.spec))

    @property
    def plugin_target(self) -> float:
        last = parse_spec(self.spec)[-1]
        return last.target if isinstance(last, Compact) and last.target < 1 else PLUGIN_TARGET


def typical(formats: Sequence[str]) -> int:
    """The position of the first of these formats whose route is the one that most of them need."""
    routes = [_BY_FORMAT.get(format, "python") for format in formats]
    return routes.index(mode(routes))


def recipes(choice: RouteChoice) -> dict[str, Recipe]:
    chain = [_with_llm(strategy, choice.llm) for strategy in parse_spec(choice.spec)]
    spec = format_spec(chain)
    options: dict[str, Any] = {} if choice.thinking == "auto" else {"thinking": choice.thinking}
    if choice.dismissed and any(isinstance(strategy, Supersede) for strategy in chain):
        options["dismissed"] = sorted(choice.dismissed)
    shared = [_DROP_BLOCK] if choice.thinking == "drop_block" else []
    if choice.by_hand:
        shared.append("Choices by hand, other than pins, apply to this session only.")
    if any(isinstance(strategy, Supersede) for strategy in chain):
        shared.append("supersede runs local models, so it needs the whole install and not the one for servers.")
    unpinned = [*shared, *(["Pins apply only on the Python route."] if choice.pins else [])]
    bare = [*unpinned, *(["The proxy does not know which contradictions you dismissed."] * ("dismissed" in options))]
    if any(isinstance(strategy, Distill) and not strategy.folder for strategy in chain):
        bare.append("Give distill folder=DIR, and an agent can read the whole of a cut text with its own file tool.")
    if choice.thinking == "wait":
        bare.append("The proxy goes by each request's model to decide whether edits wait for a tool loop's end.")
    if choice.once:
        return {"python": _python(choice, spec, options, shared), "claude-code": _plugin(choice)}
    found = {
        "python": _python(choice, spec, options, shared),
        **_adapters(_arguments(spec, options), unpinned),
        "claude-code": _plugin(choice),
        **_proxies(spec, choice.session.provider == "anthropic", bare),
    }
    if len(chain) == 1 and isinstance(chain[0], Mask):
        found["context-editing"] = _context_editing(chain[0], bool(choice.pins))
    return found


def _with_llm(strategy: Strategy, llm: str | None) -> Strategy:
    unnamed = isinstance(strategy, Summarize) and strategy.llm is None
    return strategy.model_copy(update={"llm": llm}) if unnamed and llm else strategy


def _arguments(first: str, options: dict[str, Any]) -> str:
    """A model's name comes from a transcript, so it is only ever written as a literal."""
    return ", ".join([repr(first), *(f"{name}={value!r}" for name, value in options.items())])


def _model(choice: RouteChoice) -> str | None:
    """A replay takes the rules for thinking from the recorded model, whichever it takes the prices from."""
    provider, recorded = choice.session.provider, choice.session.model or choice.model
    same_rules = binds_prefix(provider, choice.model) == binds_prefix(provider, recorded)
    return choice.model if choice.model and same_rules else recorded


def _python(choice: RouteChoice, spec: str, options: dict[str, Any], notes: list[str]) -> Recipe:
    session, api = choice.session, api_of(choice.session)
    model = _model(choice)
    made = _arguments(spec, ({"model": model} if model else {}) | options)
    given = ["messages", *["system=system"] * has_system_apart(session), *["tools=tools"] * bool(session.tools)]
    lines = ["import ctxlab", "", f"pruner = ctxlab.Pruner({made})", ""]
    when = "Once, when the history has grown too long" if choice.once else "Before each model call"
    lines.append(f"# {when}, with the whole history as {_LISTS[api]}:")
    if pins := positions(session, choice.pins):
        lines.append(f"pins = [index for index in {pins} if index < len(messages)]")
        given.append("pins=pins")
        notes = [*notes, "The pins are positions in this session's list. Other conversations need their own."]
    if api in ("openai", "anthropic") and session.messages:  # the other lists show their API
        given.append(f"provider={api!r}")
    lines.append(f"to_send = pruner({', '.join(given)}).messages")
    if choice.once:
        lines[-1] = lines[-1].replace("to_send", "shorter_history")
    if not model:
        notes = [*notes, "The session names no model. Pass yours as model=, since prices and thinking rules go by it."]
    return Recipe("Python", "python", "\n".join(lines) + "\n", tuple(notes))


def _adapters(arguments: str, notes: list[str]) -> dict[str, Recipe]:
    def adapter(label: str, extra: str, name: str, imported: str, use: str) -> Recipe:
        module = extra.replace("-", "_")
        code = f"{imported}\nfrom ctxlab.integrations.{module} import {name}\n\nprune = {name}({arguments})\n{use}\n"
        return Recipe(label, "python", code, (f"It needs the {extra} extra.", *notes))

    return {
        "langchain": adapter(
            "LangChain",
            "langchain",
            "PruneMiddleware",
            "from langchain.agents import create_agent",
            "agent = create_agent(model, tools, middleware=[prune])",
        ),
        "pydantic-ai": adapter(
            "Pydantic AI",
            "pydantic-ai",
            "PruneHistory",
            "from pydantic_ai import Agent",
            "agent = Agent(model, tools=tools, capabilities=[prune])",
        ),
        "openai-agents": adapter(
            "OpenAI Agents SDK",
            "openai-agents",
            "PruneInput",
            "from agents import RunConfig, Runner",
            "result = Runner.run_sync(agent, prompt, run_config=RunConfig(call_model_input_filter=prune))",
        ),
    }


def _plugin(choice: RouteChoice) -> Recipe:
    notes = (
        "The plug-in needs no proxy and takes no spec. It answers /compact and automatic compaction with compact, and "
        "starts one between turns when that pays.",
        "It takes effect in the next session, and `ctxlab claude-code uninstall` removes it.",
    )
    code = f"ctxlab claude-code install --target {choice.plugin_target:.0%}\n"
    return Recipe("Claude Code, with the plug-in", "bash", code, notes, None)


def _proxies(spec: str, anthropic: bool, notes: list[str]) -> dict[str, Recipe]:
    def proxy(label: str, upstream: str, setting: str, *own: str) -> Recipe:
        code = f"ctxlab proxy --upstream {upstream} --prune {shlex.quote(spec)}\n\n# In another terminal:\n{setting}\n"
        return Recipe(label, "bash", code, (*own, *notes), "timed request")

    variable = f"ANTHROPIC_BASE_URL={PROXY}" if anthropic else f"OPENAI_BASE_URL={PROXY}/v1"
    return {
        "claude-code-proxy": proxy(
            "Claude Code, through the proxy",
            ANTHROPIC,
            f"ANTHROPIC_BASE_URL={PROXY} claude",
            "Run without --prune first, and compare the recorded bill with your usual one.",
        ),
        "codex": proxy(
            "Codex, through the proxy",
            OPENAI,
            f"codex -c openai_base_url={PROXY}/v1",
            "This is for Codex with an API key.",
        ),
        "sdk": proxy(
            "Any SDK, through the proxy",
            ANTHROPIC if anthropic else OPENAI,
            f"export {variable}",
            f'Then start your app. In the Vercel AI SDK, give the provider baseURL: "{PROXY}/v1" instead.',
        ),
    }


def _context_editing(mask: Mask, pinned: bool) -> Recipe:
    named = [name for name in mask.exclude if "*" not in name]
    edit: dict[str, Any] = {
        "type": "clear_tool_uses_20250919",
        "trigger": {"type": "input_tokens", "value": max(mask.trigger, 1)},  # left out, it would be 100,000
        "keep": {"type": "tool_uses", "value": mask.keep},
        "clear_at_least": mask.clear_at_least and {"type": "input_tokens", "value": mask.clear_at_least},
        "exclude_tools": named,
        "clear_tool_inputs": mask.inputs,
    }
    settings = "".join(f"    {name!r}: {value!r},\n" for name, value in edit.items() if value)
    code = (
        f"edit = {{\n{settings}}}\nresponse = client.beta.messages.create(\n"
        "    **request, betas=['context-management-2025-06-27'], context_management={'edits': [edit]}\n)\n"
    )
    notes = ["Anthropic does the masking, by its own count of tokens, so the figures here are only a guide."]
    if mask.step > 1:
        notes.append("It has no step, so it may break the cache more often. Raise clear_at_least for the same effect.")
    if len(named) < len(mask.exclude):
        notes.append("It takes no * in a tool's name. Add each such tool to exclude_tools.")
    if pinned:
        notes.append("It has no pins.")
    return Recipe("Anthropic's context editing", "python", code, tuple(notes))
