"""The package as users get it: built, installed elsewhere, and run outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest
from playwright.sync_api import expect

from tests.support.dashboard import CHROMIUM, chromium, press, serving
from tests.support.shared import ROOT

SOURCES = ("ctxlab", "core", "storage", "dashboard", "sample_sessions")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    copy = tmp_path / "source"
    for name in SOURCES:
        shutil.copytree(ROOT / name, copy / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    return copy


def wheel(source):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "-w", source.parent, source)
    return next(source.parent.glob("ctxlab-*.whl"))


def git_url(source):
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "All"],
    ):
        run("git", *command, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.skipif(CHROMIUM is None or os.name == "nt", reason="it needs Chromium and a POSIX layout")
@pytest.mark.parametrize("package", [wheel, git_url])
def test_it_serves_its_samples_from_a_folder_with_a_core_of_its_own(package, source, tmp_path):
    # The new environment borrows this one's dependencies, but not its editable install, which needs a .pth file run.
    venv.create(environment := tmp_path / "environment", symlinks=True)
    python = environment / "bin" / "python"
    (site := next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run(
        python,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--ignore-installed",
        package(source),
        cwd=tmp_path,
    )
    shutil.rmtree(source)
    assert {path.name.split("-")[0] for path in site.parent.iterdir()} == {"ctxlab", "borrowed.pth"}

    (app := tmp_path / "app" / "core").mkdir(parents=True)
    (app / "__init__.py").write_text("MINE = True")
    code = "import core, ctxlab, ctxlab.core; ctxlab.Pruner('distill')([]); print(core.MINE, ctxlab.core.__file__)"
    assert run(python, "-c", code, cwd=app.parent).startswith(f"True {environment}")

    offline = {"HF_HOME": str(tmp_path / "none"), "HF_HUB_OFFLINE": "1"}
    with (
        serving(
            tmp_path / "store.db", command=[environment / "bin" / "ctxlab"], cwd=app.parent, env=offline
        ) as dashboard,
        chromium() as browser,
    ):
        page = browser.new_page()
        page.goto(dashboard.url())
        press(page, "Add all the samples")
        expect(page.locator("tbody tr")).to_have_count(6, timeout=60_000)
        page.locator("tbody tr", has_text="billing export").click()
        expect(page.get_by_role("table", name="Audit")).to_be_visible(timeout=60_000)
