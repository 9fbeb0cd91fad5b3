import pytest

from ctxlab.storage.paths import proxy_folder
from tests.support.pages import Page
from tests.support.plugin_rows import BOUNDARY, KEPT, NOTICE, write_log
from tests.support.workspace import eventually


@pytest.mark.usefixtures("crude_models")
def test_a_log_that_the_plugin_linked_shows_its_saving_on_live_and_cost(library, tmp_path):
    (watched := proxy_folder(library.store.path)).mkdir()
    (watched / "log.jsonl").symlink_to(write_log(tmp_path / "log.jsonl", NOTICE, BOUNDARY, *KEPT))
    library.live.resume()
    eventually(lambda: library.live.watched)
    live = Page(library, "live").text
    assert "A plug-in compacted this session 1 time" in live
    assert "own pruning lost about $0.02" in live and "own pruning lost about $0.02" in Page(library, "cost").text
