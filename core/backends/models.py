"""Finds, downloads and loads local models: once per process, on first use, and quietly."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from ctxlab.core.errors import ModelUnavailableError

T = TypeVar("T")

# Long enough for a slow link to answer, short enough that a firewall which drops packets does not look like a hang.
HUB_TIMEOUT = 8.0
WEIGHTS = (".safetensors", "pytorch_model.bin")  # in order of preference
SMALL_FILES = (".json", ".txt", ".model")
TOKENIZERS = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
OTHER_RUNTIMES = ("onnx/", "openvino/")
ONNX_FILE = "onnx/model.onnx"  # the weights of a repository that has only an export


class ModelState(Struct, frozen=True):
    """How far a model is from being usable."""

    status: Literal["downloading", "loading", "ready", "failed"]
    downloaded: int = 0  # bytes so far
    total: int = 0  # bytes in all; 0 if unknown
    message: str = ""  # why it failed, and what to do


_states: dict[str, ModelState] = {}
_loaded: dict[tuple[str, Callable[[Path], Any]], Any] = {}
_fetching: dict[str, threading.Lock] = {}
# One load at a time: transformers imports lazily and changes global state while it builds a model.
_loading = threading.Lock()


def model_states() -> dict[str, ModelState]:
    """The state of every model that this process has asked for. It never blocks."""
    return {
        name: replace(state, downloaded=_bytes_on_disk(name)) if state.status == "downloading" else state
        for name, state in _states.copy().items()
    }


def load_model(name: str, build: Callable[[Path], T]) -> T:
    """What `build` makes of the model's folder. `name` is a folder or a Hugging Face id. Failures can be retried."""
    with _fetching.setdefault(name, threading.Lock()):
        if (name, build) not in _loaded:
            try:
                folder = on_disk(name) or _download(name)
                _states[name] = ModelState("loading")
                _loaded[name, build] = _build(name, folder, build)
            except BaseException as error:
                _states[name] = ModelState("failed", message=str(error) or "Loading was interrupted.")
                raise
            _states[name] = ModelState("ready")
    return cast(T, _loaded[name, build])


def encodable(text: str) -> str:
    """The text without lone surrogates, which tokenizers and HTTP clients refuse."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def _build(name: str, folder: Path, build: Callable[[Path], T]) -> T:
    try:
        with _loading:
            return build(folder)
    except Exception as error:  # a damaged file fails in whichever library reads it first
        raise ModelUnavailableError(
            f"The model {name} could not be loaded from {folder}: {_first_line(error)} "
            f"If its files are damaged, fetch them again with: hf download {name} --force-download"
        ) from error


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Keeps the warnings and progress bars of transformers out of a program's output while it builds a model."""
    from transformers.utils import logging

    log: Any = logging
    verbosity, bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    if bars:
        log.disable_progress_bar()
    try:
        yield
    finally:
        log.set_verbosity(verbosity)
        if bars:
            log.enable_progress_bar()


def _cache_folder(name: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE) / f"models--{name.replace('/', '--')}"


def on_disk(name: str) -> Path | None:
    """The folder of a model that needs no download."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
    except ValueError as error:
        raise ModelUnavailableError(f"The model {name} is neither a folder nor a Hugging Face model id.") from error
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    has_weights = any(any(folder.glob(f"*{ending}")) for ending in WEIGHTS) or (folder / ONNX_FILE).exists()
    return folder if has_weights and any(any(folder.glob(pattern)) for pattern in TOKENIZERS) else None


def _download(name: str) -> Path:
    from huggingface_hub import HfApi, hf_hub_download
    from tqdm import tqdm

    class Silent(tqdm):  # type: ignore[type-arg]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(disable=True)

    _states[name] = ModelState("downloading")
    try:
        listed = HfApi().model_info(name, timeout=HUB_TIMEOUT, files_metadata=True).siblings or []
        sizes = {file.rfilename: file.size or 0 for file in listed}
        weights = next(filter(None, ([file for file in sizes if file.endswith(end)] for end in WEIGHTS)), [])
        weights = weights or [ONNX_FILE] * (ONNX_FILE in sizes)
        # Weights come last, so that their presence shows that a download was finished.
        wanted = [file for file in sizes if file.endswith(SMALL_FILES) and not file.startswith(OTHER_RUNTIMES)]
        wanted += weights
        _states[name] = ModelState("downloading", total=sum(sizes[file] for file in wanted))
        for file in wanted:
            hf_hub_download(name, file, etag_timeout=HUB_TIMEOUT, tqdm_class=Silent)
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        raise ModelUnavailableError(
            f"The model {name} is not on this machine and could not be downloaded: {_first_line(error)} "
            f"Connect to the internet and try again, or run `hf download {name}` on another machine "
            f"and copy the result to {_cache_folder(name)}."
        ) from error
    if folder := on_disk(name):
        return folder
    raise ModelUnavailableError(f"{name} has no PyTorch weights or no tokenizer. Choose another model.")


def _bytes_on_disk(name: str) -> int:
    total = 0
    for blob in _cache_folder(name).glob("blobs/*"):
        with suppress(OSError):  # a finished file is renamed
            total += blob.stat().st_size
    return total


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".") + "."
