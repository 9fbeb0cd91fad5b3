"""The docs' examples run, and their links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ctxlab.cli import main
from tests.support.shared import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
NEED_A_MODEL = {"memory.md", "contradictions.md", "drift.md", "live.md"}
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(page, language):
    return re.findall(
        rf"(?<!<!-- no-run -->\n)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S
    )


def with_examples(language):
    pages = [page for page in PAGES if examples(page, language)]
    cases = [pytest.param(page, marks=[pytest.mark.model] if page.name in NEED_A_MODEL else []) for page in pages]
    return pytest.mark.parametrize("page", cases, ids=lambda page: page.name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty one, so that an example cannot lean on files that happen to lie beside it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@with_examples("python")
def test_the_python_examples_run(page, folder):
    exec(compile("\n".join(examples(page, "python")), page.name, "exec", dont_inherit=True), {"__name__": "example"})


@with_examples("sh")
def test_the_commands_run(page, folder):
    """A shell works out each command's arguments. It is then run in this process, which saves starting Python anew."""
    script = "\n".join(['ctxlab() { printf "%s\\t" "$@"; echo; }', *examples(page, "sh")])
    printed = subprocess.run(["sh", "-e", "-c", script], stdout=subprocess.PIPE, text=True, check=True).stdout
    assert printed
    for command in printed.splitlines():
        with pytest.raises(SystemExit) as exited:
            main(command.rstrip("\t").split("\t"))
        assert not exited.value.code, command


@every_page
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@every_page
def test_no_page_points_outside_the_checkout_or_lists_targets(page):
    assert not re.search(r"\.\./shared|\| Target \|", page.read_text(encoding="utf-8"))


def test_each_of_the_readmes_headline_figures_stands_on_the_benchmarks_page():
    readme, page = ((ROOT / name).read_text(encoding="utf-8") for name in ("README.md", "docs/benchmarks.md"))
    figures = re.findall(r"[\d.]+%", readme.partition("## Headline figures")[2].partition("\n## ")[0])
    assert len(figures) > 10
    assert [figure for figure in figures if figure not in page] == []
