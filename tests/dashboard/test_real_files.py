"""Real files open on every page. The pages run in this process, which is quicker than a browser."""

from importlib.resources import files

import pytest
from streamlit.testing.v1 import AppTest

from ctxlab.workspace import Workspace, share
from tests.support.shared import DATA, TRANSCRIPTS, needs_data

PATHS = sorted([*(TRANSCRIPTS / "claude-code").rglob("*.jsonl"), *(DATA / "decay").glob("*.decay")])
# One of each other format.
PATHS += [
    min(path for path in folder.rglob("*.*") if path.is_file())
    for folder in sorted(TRANSCRIPTS.glob("*/"))
    if folder.name not in ("claude-code", "LICENSES")
]
VIEWS = [
    ("library", {}),
    ("session", {}),
    ("session", {"view": "Survival map", "turn": "1"}),
    ("prune", {}),
    ("compare", {}),
    ("compare", {"show": "Context at a turn"}),
    ("live", {}),
]


@needs_data
@pytest.mark.parametrize("path", PATHS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_it_opens_on_every_page(path, tmp_path, request, crude_models):
    share(workspace := Workspace(tmp_path / "store.db"))
    request.addfinalizer(workspace.close)
    imported = workspace.importer.paths([path])
    assert imported.ids
    app = AppTest.from_file(str(files("ctxlab.dashboard") / "app.py"), default_timeout=120).run()
    for name, params in VIEWS:
        app.switch_page(f"{name}/page.py")
        app.query_params = {"session": imported.ids[0], **params}
        app.run()
        while waiting := [job for job in workspace.jobs.in_lane("models", "replay") if not job.finished]:
            assert all(job.wait(300) for job in waiting)
            app.run()
        assert not app.exception, name
        assert [job.error for job in workspace.jobs.in_lane("models", "replay") if job.error] == []
        assert [html.proto.body for html in app.get("html") if 'role="alert"' in html.proto.body] == []
    assert workspace.store.info(imported.ids[0]).checked
    workspace.close()
