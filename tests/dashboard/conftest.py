import pytest

from tests.support.dashboard import CHROMIUM, chromium


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("no Chromium or Chrome is on PATH")
    from playwright.sync_api import expect

    expect.set_options(timeout=120_000)  # a check may have to load the models first
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Any script error, Streamlit exception or request that leaves the machine fails the test."""
    context = browser.new_context(viewport={"width": 1440, "height": 1400})
    page, problems = context.new_page(), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    local = ("http://127.0.0.1:", "data:", "blob:", "file:")
    context.route(
        lambda url: not url.startswith(local), lambda route: (problems.append(route.request.url), route.abort())
    )
    yield page
    problems += page.get_by_test_id("stException").all_inner_texts()
    context.close()
    assert problems == []
