"""The package as users get it: built, installed elsewhere, and run outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from playwright.sync_api import expect

from tests.support.dashboard import CHROMIUM, chromium, press, serving
from tests.support.proxy import proxy_command, tool_loop
from tests.support.shared import ROOT
from tests.support.strict_provider import StrictProvider, shelves_in

pytestmark = [pytest.mark.build, pytest.mark.skipif(os.name == "nt", reason="it needs links and a POSIX layout")]

LINKED = ("core", "storage", "dashboard", "sample_sessions")
BUILD_ONLY_US = ("--no-deps", "--no-build-isolation")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def no_way_back_to_the_checkout(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


def checkout(folder, links):
    """A copy of the source. Without `links`, each is a text file that holds its target, as git makes it on Windows."""
    for name in ("ctxlab", *LINKED):
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    if not links:
        for name in LINKED:
            (folder / "ctxlab" / name).unlink()
            (folder / "ctxlab" / name).write_text(f"../{name}")
    return folder


def files_to_ship(source):
    own = [path.relative_to(source) for path in (source / "ctxlab").rglob("*") if path.is_file()]
    own = [path for path in own if path.parts[1] not in LINKED]
    linked = [path for name in LINKED for path in (source / name).rglob("*") if path.is_file()]
    return sorted(path.as_posix() for path in own + ["ctxlab" / path.relative_to(source) for path in linked])


def wheel(source):
    expected = files_to_ship(source)
    run(sys.executable, "-m", "pip", "wheel", *BUILD_ONLY_US, "-w", source.parent, source)
    (built,) = source.parent.glob("ctxlab-*.whl")
    with zipfile.ZipFile(built) as archive:
        assert sorted(name for name in archive.namelist() if ".dist-info/" not in name) == expected
    return built


def git_url(source):
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "All"],
    ):
        run("git", *command, cwd=source)
    return f"git+{source.as_uri()}"


def install(environment, *arguments):
    """The new environment borrows this one's dependencies, but not its editable install, which needs a .pth run."""
    venv.create(environment, symlinks=True)
    (site,) = environment.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip = (environment / "bin" / "python", "-m", "pip")
    run(*pip, "install", *BUILD_ONLY_US, "--ignore-installed", "--no-compile", *arguments, cwd=environment)
    return site


def check_beside_an_apps_own_core(environment, app, found_in):
    (app / "core").mkdir(parents=True)
    (app / "core" / "__init__.py").write_text("MINE = True")
    code = """
import core, ctxlab, ctxlab.core, ctxlab.dashboard.components.text
from ctxlab.cli import main
from ctxlab.sample_sessions import SAMPLES
ctxlab.Pruner("distill")([])
print(core.MINE, ctxlab.core.__file__)
main(["import", "--db", "imported.db", *(str(sample.path) for sample in SAMPLES)])
"""
    said = run(environment / "bin" / "python", "-c", code, cwd=app)
    assert said.startswith(f"True {found_in}")
    assert "7 added" in said


def install_and_check(package, links, folder):
    source, environment = checkout(folder / "source", links), folder / "environment"
    expected = files_to_ship(source)
    site = install(environment, package(source))
    shutil.rmtree(source)
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"ctxlab", "borrowed.pth"}
    installed = [path.relative_to(site).as_posix() for path in (site / "ctxlab").rglob("*") if path.is_file()]
    assert sorted(installed) == expected
    check_beside_an_apps_own_core(environment, folder / "app", found_in=environment)
    return environment


@pytest.mark.browser
@pytest.mark.skipif(CHROMIUM is None, reason="no Chromium or Chrome is on PATH")
@pytest.mark.parametrize("package", [wheel, git_url])
def test_it_serves_its_samples_from_a_folder_with_a_core_of_its_own(package, tmp_path):
    command = [install_and_check(package, links=True, folder=tmp_path) / "bin" / "ctxlab"]
    offline = {"HF_HOME": str(tmp_path / "none"), "HF_HUB_OFFLINE": "1"}
    with (
        serving(tmp_path / "store.db", command=command, cwd=tmp_path / "app", env=offline) as dashboard,
        chromium() as browser,
    ):
        page = browser.new_page()
        page.goto(dashboard.url())
        press(page, "Add all the samples")
        rows = page.get_by_role("table", name="Sessions").locator("tbody tr")
        expect(rows).to_have_count(7, timeout=60_000)
        rows.filter(has_text="billing export").click()
        expect(page.get_by_role("table", name="Audit")).to_be_visible(timeout=60_000)


@pytest.mark.parametrize("package", [wheel, git_url])
def test_it_installs_whole_from_a_checkout_whose_links_are_text(package, tmp_path):
    environment = install_and_check(package, links=False, folder=tmp_path)
    assert run(environment / "bin" / "ctxlab", "--version", cwd=tmp_path).startswith("ctxlab ")


@pytest.mark.parametrize("links", [True, False], ids=["links", "text"])
def test_an_editable_install_runs_from_the_checkout(links, tmp_path):
    source = checkout(tmp_path / "source", links)
    install(tmp_path / "environment", "--editable", source)
    check_beside_an_apps_own_core(tmp_path / "environment", tmp_path / "app", found_in=source)


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def lend(requirements, site):
    """Link these packages of this environment, and those that they need, into another."""
    for requirement in map(Requirement, requirements):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            package = metadata.distribution(requirement.name)
            tops = {file.parts[0] for file in package.files} - {"..", "__pycache__"}
            if new := [top for top in tops if not (site / top).exists()]:
                for top in new:
                    (site / top).symlink_to(package.locate_file(top))
                lend(package.requires or (), site)


@pytest.mark.parametrize("links", [True, False], ids=["links", "text"])
def test_the_server_install_prunes_and_proxies_with_only_its_own_dependencies(links, tmp_path):
    server, whole = project(ROOT / "server"), project(ROOT)
    assert set(server["dependencies"]) < set(whole["dependencies"])
    assert server["optional-dependencies"].items() < whole["optional-dependencies"].items()
    source, python = checkout(tmp_path / "source", links), tmp_path / "environment" / "bin" / "python"
    shutil.copytree(ROOT / "server", source / "server", ignore=shutil.ignore_patterns("build", "*.egg-info"))
    engine = [name for name in files_to_ship(source) if name.startswith("ctxlab/core/") and "/adapters/" not in name]
    site = install(tmp_path / "environment", source / "server")
    assert [name for name in engine if not (site / name).is_file()] == []
    shutil.rmtree(source)
    (site / "borrowed.pth").unlink()
    lend(server["dependencies"], site)
    assert not any((site / name).exists() for name in ("torch", "streamlit", "sqlalchemy"))
    code = """
import ctxlab, ctxlab.integrations
from ctxlab.sample_sessions import SAMPLES
messages = ctxlab.load(SAMPLES[1].path)[0].to_openai()
for spec in ("distill", "mask", "window:budget=5000", "relevance:budget=5000", "apoptosis", "dedupe+truncate"):
    assert ctxlab.Pruner(spec, model="gpt-4o")(messages).audit.reduction > 0, spec
chat = ctxlab.load(SAMPLES[6].path)[0].to_openai()
assert not ctxlab.Pruner("memory:budget=1500,embedding=false")(chat).audit.notes
assert min(ctxlab.compact(each).audit.reduction for each in (messages, chat)) >= 0.5
"""
    run(python, "-c", code, cwd=tmp_path)
    with StrictProvider() as provider:
        for options, sent in ((["--prune", "mask:keep=1"], "D"), ([], "ABCD")):
            provider.script_loop()
            with proxy_command(provider.url, *options, python=python, cwd=tmp_path) as proxy:
                tool_loop(proxy.anthropic(), "anthropic")
            assert shelves_in(provider.requests[-1]) == sent
            assert "as recorded" in proxy.said and "could not" not in proxy.said
    assert "would have sent" in proxy.said
    refused = subprocess.run([python, "-m", "ctxlab", "serve"], cwd=tmp_path, capture_output=True, text=True)
    assert refused.returncode == 1 and "server install leaves out" in refused.stderr
