"""Finds a model in genai-prices' list: the one that it ships with, or a newer one that the user has downloaded."""

from __future__ import annotations

import os
import pickle
import re
from datetime import UTC, datetime
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import platformdirs

from ctxlab.core.errors import CtxlabError

if TYPE_CHECKING:  # genai-prices is slow to import, and pruning does not always need it
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo

_LOCAL_SERVER = re.compile(r"ollama(?!.?cloud)|lm.?studio|llama.?cpp|llamafile|vllm|mlx|^local|^oss$")
_FREE_MODEL = re.compile(r":free$|\.gguf$|:(latest|(e?[\d.x]+[bm]\b|i?q\d_).*)$")  # the last: Ollama's tags
_BEDROCK_ID = re.compile(r"(?:^|[./])(?:anthropic|amazon|meta|mistral)\.")
_DATE = re.compile(r"[-@]\d{4}-?\d\d-?\d\d")
_RESELLERS = re.compile(r"openrouter|huggingface|azure|aws|copilot|cursor|databricks|cloudflare")


class Listing(NamedTuple):
    model: ModelInfo
    exact: bool  # False for the nearest relative of a model that is not listed


def is_free(model: str, gateway: str | None) -> bool:
    """Return whether the model runs on the user's own machine, or is a gateway's free one."""
    model = model.lower()
    if model.endswith("cloud"):  # Ollama passes these on to its own servers
        return False
    return bool(_FREE_MODEL.search(model) or _LOCAL_SERVER.search(gateway or model.rpartition("/")[0]))


@lru_cache(maxsize=1024)
def find(model: str, gateway: str | None = None) -> Listing | None:
    """Find a model as its gateway or its maker lists it. Failing that, find its nearest relative."""
    model = model.lower().partition("[")[0]  # Claude Code adds "[1m]" for the long context
    prefix, _, rest = model.partition("/")
    name = model.rpartition("/")[2]
    candidates: list[tuple[str | None, str]] = [(gateway, model)] if gateway else []
    if _BEDROCK_ID.search(model):
        candidates.append(("aws", name))
    elif rest:
        # "maker/model" is OpenRouter's naming. It charges Anthropic's and OpenAI's own prices, whose entries say more.
        through_gateway = [("openrouter", model), (prefix, rest)]
        candidates += through_gateway[::-1] if prefix in ("anthropic", "openai") else through_gateway
    for provider, reference in [*candidates, (None, name)]:
        try:
            return Listing(_snapshot().find_provider_model(reference, None, provider, None)[1], True)
        except LookupError:
            continue
    return _nearest(name.split(":")[1] if name.startswith("ft:") else name)  # a fine-tune is named after its base


def _nearest(name: str) -> Listing | None:
    """Among the models of the same family, prefer the same words, then the latest version that is not newer."""
    words, number = _words_and_version(name)
    best, best_rank = None, None
    for provider in _snapshot().providers:
        for model in provider.models:
            own_words, own_number = _words_and_version(model.id.rpartition("/")[2])
            if not words or own_words[:1] != words[:1] or ":" in model.id or not _is_per_token(model):
                continue
            is_older = own_number <= number or not number
            rank = (
                len({*words} & {*own_words}),
                -len({*own_words} - {*words}),
                is_older,
                own_number if is_older else [-part for part in own_number],
                not _RESELLERS.search(provider.id),
            )
            if best_rank is None or rank > best_rank:
                best, best_rank = model, rank
    return Listing(best, False) if best else None


def _is_per_token(model: ModelInfo) -> bool:
    return bool(vars(model.get_prices(datetime.now(UTC))).get("input_mtok"))


def _words_and_version(name: str) -> tuple[list[str], list[int]]:
    name = re.sub(r"^(\w+\.)*(anthropic|amazon|meta|mistral)\.|-v\d+(:\d+)?$", "", _DATE.sub("", name.lower()))
    name = re.sub("^(?=opus|sonnet|haiku)", "claude-", name)
    pieces = re.findall(r"\d+[bk]\b|[a-z]+|\d+", re.sub("-(preview|latest)", "", name))
    return [piece for piece in pieces if not piece.isdigit()], [int(n) for n in pieces if n.isdigit() and len(n) < 3]


def _download_path() -> Path:
    """The name holds the library's version, so that an upgrade's own list replaces an older download."""
    return platformdirs.user_data_path("ctxlab", False) / f"prices-{version('genai-prices')}.pickle"


@cache
def _snapshot() -> DataSnapshot:
    from genai_prices.data_snapshot import get_snapshot

    path = _download_path()
    try:
        downloaded: DataSnapshot = pickle.loads(path.read_bytes())  # only `refresh` writes this file
    except FileNotFoundError:
        return get_snapshot()
    except Exception as error:
        raise CtxlabError(f"The price list {path} cannot be read ({error}). Delete it, or refresh it.") from error
    return downloaded


@cache
def list_version() -> str:
    """Return a name for the list in use, which changes whenever the list does."""
    path = _download_path()
    return f"{path.stem} {path.stat().st_mtime_ns if path.exists() else 'bundled'}"


def refresh(url: str | None = None) -> int:
    """Download the current price list, and use it from now on. The request holds nothing about the user's sessions.

    Args:
        url: Where to get it. By default, genai-prices' own address.

    Returns:
        The number of models in it.
    """
    from genai_prices import UpdatePrices

    updater, path = UpdatePrices(url=url) if url else UpdatePrices(), _download_path()
    try:
        snapshot = updater.fetch()
        if snapshot is None or not any(provider.id == "anthropic" for provider in snapshot.providers):
            raise ValueError("it lacks the main providers")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".partial").write_bytes(pickle.dumps(snapshot))
        os.replace(path.with_suffix(".partial"), path)
    except Exception as error:  # the library raises its HTTP client's errors, and its validator's
        cause = str(error).partition("\n")[0]
        raise CtxlabError(f"No price list came from {updater.url}: {cause}. The old prices stay.") from error
    for cached in (_snapshot, list_version, find):
        cached.cache_clear()
    return sum(len(provider.models) for provider in snapshot.providers)
