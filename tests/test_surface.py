"""Programs written against a release keep working. Anything may be added; nothing recorded may go or change."""

from importlib import import_module
from itertools import takewhile

import pytest

import ctxlab
from tests.support import surface
from tests.support.shared import ROOT

RELEASES = sorted((ROOT / "tests" / "fixtures" / "surface").glob("*.txt"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def released(request):
    return surface.read_record(request.param)


def by_position(words):
    return [word for word in takewhile(lambda word: not word.startswith("*"), words) if word != "/"]


def by_name(words):
    after_slash = words[words.index("/") + 1 :] if "/" in words else words
    return [word for word in after_slash if not word.startswith("*")]


def catch_alls(words):
    return {"**" if word.startswith("**") else "*" for word in words if word.startswith("*") and word != "*"}


def takes_every_call(before, now):
    """Whether each call that the arguments `before` allowed means the same with the arguments `now`."""
    added = {*by_position(now), *by_name(now)} - set(before)
    return (
        by_position(now)[: len(by_position(before))] == by_position(before)
        and set(by_name(before)) <= set(by_name(now))
        and catch_alls(before) <= catch_alls(now)
        and all("=" in word for word in added)
    )


@pytest.mark.parametrize(
    ("now", "allowed"),
    [
        ("a b=1 * c=2 **rest", True),
        ("a b=1 new=0 * other=0 c=2 **options", True),
        ("a b=1 c=2 **rest", True),
        ("a * c=2 **rest", False),
        ("a b=1 **rest", False),
        ("a b=1 * c=2", False),
        ("x b=1 * c=2 **rest", False),
        ("a new=0 b=1 * c=2 **rest", False),
        ("a b=9 * c=2 **rest", False),
        ("a * b=1 c=2 **rest", False),
        ("a / b=1 * c=2 **rest", False),
        ("a b=1 * c=2 needed **rest", False),
    ],
)
def test_only_an_optional_argument_may_be_added(now, allowed):
    assert takes_every_call(["a", "b=1", "*", "c=2", "**rest"], now.split()) == allowed


# A fixed lifetime priced logs with a one-hour cache wrongly.
CORRECTED_DEFAULTS = {"cache_seconds=300": "cache_seconds=None"}


def test_import_paths(released):
    for path in released["import paths"]:
        import_module(path)


def test_names_fields_and_arguments(released):
    broken = []
    for route, before in released["names"].items():
        try:
            now = surface.describe(route)
        except (AttributeError, ImportError) as error:
            broken.append(f"{route} is gone: {error}")
        else:
            before = before and [CORRECTED_DEFAULTS.get(word, word) for word in before]
            if before is not None and (now is None or not takes_every_call(before, now)):
                broken.append(f"{route} took {before}, and now takes {now}")
    assert not broken, "\n".join(broken)


def test_a_star_import_gives_every_name(released):
    names = {route.removeprefix("ctxlab:") for route in released["names"] if "." not in route}
    assert names <= set(ctxlab.__all__)


def test_strategies_and_their_parameters(released):
    now = surface.strategies()
    # These are unset by default, which leaves the choice to distill. Their released values are still accepted.
    by_hand = ["first_share=0.3", "share=0.1", "batch=3000", "patience=0.7"]
    assert ctxlab.Pruner(f"distill:{','.join(by_hand)}").spec.count("=") == len(by_hand)
    now["distill"] += by_hand
    for name, before in released["strategies"].items():
        assert set(before) <= set(now[name]), name


def test_commands_and_flags(released):
    def positional(words):
        return [word for word in words if not word.startswith("-")]

    now = surface.commands()
    for name, before in released["commands"].items():
        assert set(before) <= set(now[name]), name
        assert positional(now[name])[: len(positional(before))] == positional(before), name


def test_dashboard_routes(released):
    assert set(released["dashboard routes"]) <= set(surface.dashboard_routes())
