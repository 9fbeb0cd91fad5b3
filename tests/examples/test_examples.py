import re
import runpy

import pytest

from tests.support.calls import recorded
from tests.support.provider_server import ProviderServer, Reply
from tests.support.shared import ROOT

pytestmark = pytest.mark.model


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ProviderServer() as running:
        for provider, url in (("ANTHROPIC", running.url), ("OPENAI", f"{running.url}/v1")):
            monkeypatch.setenv(f"{provider}_BASE_URL", url)
            monkeypatch.setenv(f"{provider}_API_KEY", "test")
        yield running


def test_the_anthropic_example_hears_of_its_drift(server, capsys):
    server.say(
        "Yes, we repair squealing bicycle brakes by cleaning the rotors and fitting new brake pads.",
        "Replace a bicycle chain every 3,000 km or so, before it wears the cassette.",
        "A full bicycle service covers the brakes, gears, chain, bearings and wheels.",
        "Toast the rice in butter, add hot stock a ladle at a time, and finish with parmesan.",
        "A dry white wine such as Soave suits a creamy parmesan risotto.",
        "Panna cotta with fresh berries makes a light Italian dessert after risotto.",
        "Let the panna cotta set in the fridge for at least four hours before you serve it.",
    )
    runpy.run_path(str(ROOT / "examples" / "anthropic_chat.py"))
    printed = capsys.readouterr().out
    assert printed.count("[drift at turn") == 1 and "DecayReport (sessions=1, turns=7)" in printed
    assert [len(session.turns) for session in recorded("chats")] == [7]


def test_the_openai_example_prunes_its_tool_loop(server, capsys):
    server.say(*(Reply(tool=("list_stock", {"shelf": name})) for name in ("brakes", "tyres", "lights")), "All checked.")
    runpy.run_path(str(ROOT / "examples" / "openai_agent.py"))
    sent, whole = map(int, re.findall(r"sent (\d+) of (\d+)", capsys.readouterr().out)[-1])
    assert sent < 0.7 * whole
    assert [len(session.meta["audits"]) for session in recorded("chats")] == [4]
