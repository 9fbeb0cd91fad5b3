import sys

import pytest

import ctxlab
from ctxlab.core.errors import SpecError
from ctxlab.core.pruning.strategy import format_spec, format_value
from ctxlab.core.strategies import registry
from ctxlab.core.strategies.spec import parameters, parse_spec, summary
from tests.support.chats import call, result, user
from tests.support.provider_rules import openai_refusals
from tests.support.shared import ROOT


@pytest.mark.parametrize(
    "spec",
    [
        "none",
        "mask:keep=10,step=10",
        "dedupe+window:budget=32000",
        "mask:exclude=Read|Bash,inputs=true",
        'summarize:llm="openai:a+b,c"',
        "apoptosis:half_life=2.5",
    ],
)
def test_a_spec_reads_back_as_it_was_written(spec):
    assert format_spec(parse_spec(spec)) == spec


def test_spaces_and_biomas_name_for_the_threshold_are_accepted():
    assert format_spec(parse_spec(" apoptosis : safe_threshold = 0.1 + dedupe ")) == "apoptosis:threshold=0.1+dedupe"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("maks", "no strategy 'maks'. Choose from: none, distill, memory"),
        ("", "no strategy ''"),
        ("mask:kep=1", "no parameter 'kep'. It takes: keep, step"),
        ("mask:keep", "'keep' should read name=value"),
        ("mask:keep=1,keep=2", "given twice"),
        ("mask:keep=many", "keep=many: Input should be a valid integer"),
        ("window:budget=0", "greater than or equal to 1"),
        ("apoptosis:half_life=nan", "finite"),
        ('mask:exclude="a', "unclosed quote"),
        (None, "A spec is text"),
    ],
)
def test_a_wrong_spec_says_what_is_wrong(spec, message):
    with pytest.raises(SpecError, match=message):
        ctxlab.Pruner(spec)


def test_the_reference_page_lists_every_strategy_and_parameter_as_declared():
    page = (ROOT / "docs" / "strategies.md").read_text(encoding="utf-8")
    for name, strategy in registry.BUILT_IN.items():
        rows = [f"| `{p.name}` | `{format_value(p.default) or ' '}` | {p.description} |" for p in parameters(strategy)]
        table = "\n".join(["", "| Parameter | Default | Meaning |", "| --- | --- | --- |", *rows, ""]) if rows else ""
        expected = f"### `{name}`\n\n{summary(strategy)}\n{table}"
        assert expected in page, f"docs/strategies.md should hold:\n{expected}"


PLUG_IN = '''
from ctxlab.plugins import Strategy, param

class NoResults(Strategy):
    """Drop every result over a length."""
    name = "no_results"
    longer_than: int = param(10, "Characters.", tune=(10, 20))

    def plan(self, history, plan):
        for index, message in history:
            if any(len(result.text) > self.longer_than for result in message.results):
                plan.drop(index, "too long")
'''


def test_a_plug_in_loads_through_its_entry_point_and_is_repaired_like_any_other(tmp_path, monkeypatch, caplog):
    (tmp_path / "their_plug_in.py").write_text(PLUG_IN)
    (info := tmp_path / "theirs-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[ctxlab.strategies]\nno_results = their_plug_in:NoResults\nbroken = missing_module:Nothing\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    registry.strategies.cache_clear()
    try:
        messages = [user("Go."), call("a"), result("a", "x" * 99), call("b"), result("b", "y" * 99)]
        sent = ctxlab.Pruner("no_results:longer_than=20")(messages).messages
    finally:
        registry.strategies.cache_clear()
        sys.modules.pop("their_plug_in", None)
    assert [m["content"] for m in sent if m["role"] == "tool"] == ["[Result removed to save space]", "y" * 99]
    assert openai_refusals(sent) == []
    assert "missing_module:Nothing was not loaded" in caplog.text
