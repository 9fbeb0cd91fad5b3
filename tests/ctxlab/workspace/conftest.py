from contextlib import closing

import pytest

from ctxlab.workspace import Workspace


@pytest.fixture
def workspace(tmp_path):
    with closing(Workspace(tmp_path / "store.db")) as workspace:
        yield workspace
