"""Saving, reopening and uploading lose nothing."""

import json

import pytest

from ctxlab.core.pruning.inputs import as_session
from ctxlab.workspace.editing import Editing
from tests.support.chats import agent_run
from tests.support.pages import Page


@pytest.fixture
def editing(library):
    editing = Editing(library.saved, library.store.save(as_session(agent_run(4))).id, "none")
    editing.use("dedupe")
    library.saved.save_plan(editing.session_id, "Mine", editing.plan)
    editing.use("mask:keep=2")
    return editing


def test_replacing_a_plan_saves_it_as_it_is_by_then(library, editing):
    page = Page(library, "prune", session=editing.session_id).fill("text_input", "Plan name", "Mine").press("Save")
    editing.use("mask:keep=1")
    page.run().press("Replace it")
    assert library.saved.plans(editing.session_id)["Mine"].spec == "mask:keep=1"


def test_reopening_asks_before_it_replaces_unsaved_changes(library, editing):
    page = Page(library, "prune", session=editing.session_id).press("Reopen")
    assert "It replaces your changes" in page.text and editing.plan.spec == "mask:keep=2"
    page.press("Yes, reopen")
    assert editing.plan.spec == "dedupe"


@pytest.mark.usefixtures("crude_models")
def test_an_upload_that_is_reported_twice_is_imported_once(library):
    page = Page(library, "library")
    page.app.file_uploader[0].upload("run.json", json.dumps(agent_run(2)).encode())
    state = page.app.session_state._state._state
    (report,) = [meta.callback for meta in state._new_widget_state.widget_metadata.values() if "upload" in meta.id]
    assert "1 added" in page.run().text
    report()
    assert "1 added" in page.run().text and len(library.jobs.in_lane("import")) == 1
