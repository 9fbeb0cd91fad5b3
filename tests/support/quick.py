"""`pytest --quick` leaves out the tests that are marked as costly, and fails any other that asks for a model."""

import os
import tempfile
from pathlib import Path

import pytest

from ctxlab.core.backends import models
from tests.support.shared import DATA

COSTLY = {"model", "browser", "build", "data"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help=f"leave out the tests marked {', '.join(sorted(COSTLY))}")


def pytest_configure(config):
    if config.getoption("quick"):
        # The processes that tests start inherit this, so they find no model either.
        no_models = tempfile.TemporaryDirectory()
        config.add_cleanup(no_models.cleanup)
        os.environ.update(HF_HOME=no_models.name, HF_HUB_OFFLINE="1")


def pytest_itemcollected(item):
    if "browser" in item.fixturenames:
        item.add_marker("browser")
    if marker := item.get_closest_marker("data"):
        for path in (DATA / part for part in marker.args or ("transcripts", "corpus")):
            if not path.exists():
                item.add_marker(pytest.mark.skip(reason=f"{path} is absent: see CONTRIBUTING.md"))


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if is_costly(item)])
        items[:] = [item for item in items if not is_costly(item)]


def is_costly(item):
    return any(marker.name in COSTLY for marker in item.iter_markers())


@pytest.fixture(autouse=True)
def no_unmarked_model(request):
    """Much of the product carries on without a missing model, so such a test might pass while checking less."""
    yield
    if request.config.getoption("quick"):
        asked_for = [name for name in models.model_states() if not Path(name).is_dir()]
        models._states.clear()
        if asked_for:
            pytest.fail(f"This test asked for {', '.join(asked_for)}. Give it @pytest.mark.model.", pytrace=False)
