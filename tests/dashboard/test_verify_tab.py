from msgspec.structs import replace

from ctxlab.core.pruning.inputs import as_session
from tests.support.errands import courier, errands
from tests.support.llm_server import llm_server
from tests.support.pages import Page


def test_it_asks_first_resumes_after_a_failure_and_shows_the_replies_side_by_side(library, monkeypatch):
    id = library.store.save(as_session(errands())).id
    address = {"session": id, "s": ["none", "mask:keep=1"], "show": "Verify", "turns": "12"}
    assert "First choose the model to ask" in Page(library, "compare", **address).text
    with llm_server() as server:
        server.act = courier
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        library.change_settings(lambda old: replace(old, llm="openai:m"))
        page = Page(library, "compare", **address)
        assert "This sends 24 requests" in page.text and f"127.0.0.1:{server.server_port}" in page.text
        assert not server.requests

        server.faults = [None] * 4 + [401] * 3
        assert "Incomplete. On the 2 answered of 12 turns" in page.press("Send them").text
        assert "the key was not accepted" in page.text
        assert "does worse with mask:keep=1" in page.press("Send them").text

        reloaded = Page(library, "compare", **address)
        assert "On 12 turns" in reloaded.text and "This sends" not in reloaded.text
        assert "Makes up depot/some_guess.txt" in str(reloaded.components)
        assert len(server.requests) == 24 + 3
