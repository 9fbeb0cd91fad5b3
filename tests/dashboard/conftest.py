from contextlib import closing

import pytest

from ctxlab.workspace import Workspace
from tests.support.dashboard import CHROMIUM, chromium

LOCAL = ("http://127.0.0.1:", "data:", "blob:", "file:")


@pytest.fixture
def library(tmp_path):
    """An empty workspace, for the pages that run in this process."""
    with closing(Workspace(tmp_path / "library.db")) as workspace:
        yield workspace


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("no Chromium or Chrome is on PATH")
    from playwright.sync_api import expect

    expect.set_options(timeout=120_000)  # a check may have to load the models first
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def context(browser):
    """A module's tests share it for its cache of scripts. Each has its own page, and so its own Streamlit session."""
    return browser.new_context(viewport={"width": 1440, "height": 1400}, reduced_motion="reduce")


@pytest.fixture
def page(context):
    """Any script error, Streamlit exception or request that leaves the machine fails the test."""
    page, problems = context.new_page(), []

    def check_request(request):
        if not request.url.startswith(LOCAL):
            problems.append(request.url)

    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    context.on("request", check_request)
    yield page
    problems += page.get_by_test_id("stException").all_inner_texts()
    page.close()
    context.remove_listener("request", check_request)
    assert problems == []
