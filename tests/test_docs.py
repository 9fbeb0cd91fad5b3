"""The docs' examples run, and their links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ctxlab.sample_sessions import SAMPLES
from tests.support.shared import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(page, language):
    return re.findall(
        rf"(?<!<!-- no-run -->\n)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S
    )


def with_examples(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if examples(page, language)], ids=lambda page: page.name
    )


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for sample in SAMPLES:
        shutil.copy(sample.path, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.model
@with_examples("python")
def test_the_python_examples_run(page, folder):
    exec(compile("\n".join(examples(page, "python")), page.name, "exec", dont_inherit=True), {"__name__": "example"})


@pytest.mark.model
@with_examples("sh")
def test_the_commands_run(page, folder):
    done = subprocess.run(["sh", "-e", "-c", "\n".join(examples(page, "sh"))], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@every_page
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
