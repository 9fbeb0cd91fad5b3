"""From a chosen strategy to the proxy, and from the proxy back to the pages. These tests need no model."""

import re

import pytest
from playwright.sync_api import expect

import ctxlab
from ctxlab.sample_sessions import SAMPLES
from tests.support.dashboard import choose, press, serving, visit
from tests.support.proxy import MASK, proxying, tool_loop
from tests.support.strict_provider import StrictProvider, shelves_in

pytestmark = pytest.mark.xdist_group("shipping")

AGENT = ctxlab.load(SAMPLES[1].path)[0]


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shipping")
    offline = {"HF_HOME": str(folder / "none"), "HF_HUB_OFFLINE": "1"}
    with serving(folder / "store.db", SAMPLES[1].path, env=offline) as dashboard:
        yield dashboard
    assert "Traceback" not in dashboard.log.read_text()


@pytest.mark.parametrize("name", ["compare", "prune"])
def test_use_this_strategy_gives_each_route(page, dashboard, name):
    spec = "mask:keep=3"
    visit(page, dashboard.url(name, session=AGENT.id, s=["none", spec] if name == "compare" else spec))
    press(page, "Use this strategy")
    expect(page.get_by_test_id("stCode")).to_contain_text("ctxlab claude-code install")
    choose(page, "Route", "Claude Code, through the proxy")
    expect(page.get_by_test_id("stCode")).to_contain_text(f"--prune {spec}")
    expect(page.get_by_text(re.compile("^On this route it (saves|loses)"))).to_be_visible()
    choose(page, "Route", "Python")
    expect(page.get_by_test_id("stCode")).to_contain_text(f"Pruner('{spec}', model='{AGENT.model}')")
    choose(page, "Route", "Anthropic's context editing")
    expect(page.get_by_test_id("stCode")).to_contain_text("{'type': 'tool_uses', 'value': 3}")


def test_a_proxy_started_later_shows_on_live_and_cost(page, dashboard):
    folder = dashboard.log.with_name("store-proxy")
    visit(page, dashboard.url("live", follow="newest"))
    expect(page.get_by_text("Nothing is watched.")).to_be_visible()
    with StrictProvider() as provider:
        provider.script_loop()
        with proxying(provider.url, None, folder) as proxy:
            tool_loop(proxy.openai(), "chat")
        expect(page.get_by_text("The cache served 40.0% of the prompt tokens.")).to_contain_text("distill")

        provider.script_loop()
        provider.also_refuses = lambda body: ["no"] * (shelves_in(body) == "D")
        with proxying(provider.url, MASK, folder) as proxy:
            tool_loop(proxy.anthropic(), "anthropic")
    expect(page.get_by_text("the apps' own pruning saved about")).to_be_visible()
    expect(page.get_by_role("table", name="Alerts")).to_contain_text("The provider refused a pruned request")
    visit(page, dashboard.url("cost"))
    expect(page.get_by_text("3 sessions cost")).to_contain_text("the apps' own pruning saved about")
