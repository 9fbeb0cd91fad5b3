"""Every test runs with a temporary HOME, no provider keys and a stand-in `claude` program."""

import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from ctxlab.storage.store import Store

pytest_plugins = ["tests.support.model_outputs", "tests.support.quick"]

# Downloaded models are the one thing that tests share with the real home folder.
os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))

# Each worker has one core's worth of work. With a thread for every core in each, torch's threads wait for one another.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

CLEARED = ("ANTHROPIC", "OPENAI", "AZURE_OPENAI", "GOOGLE_", "GEMINI", "OLLAMA", "CLAUDE", "CODEX", "CTXLAB", "XDG_")


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks through all the libraries that the tests import


def use_home(patch, home):
    for name in ("HOME", "USERPROFILE", "LOCALAPPDATA", "APPDATA"):
        patch.setenv(name, str(home))


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    programs = tmp_path_factory.mktemp("bin")
    claude = programs / "claude"
    claude.write_text("#!/bin/sh\necho 'this is a stand-in for claude' >&2\nexit 1\n")
    claude.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(CLEARED)]:
            patch.delenv(name)
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or each process that a test starts compiles us anew
        patch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
        use_home(patch, tmp_path_factory.mktemp("home"))
        yield


@pytest.fixture(autouse=True)
def home(isolated_environment, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    use_home(monkeypatch, folder)
    return folder


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "store.db") as opened:
        yield opened
