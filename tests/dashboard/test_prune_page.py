"""The Prune page cuts to the size that it shows."""

import re
import warnings

import pytest

import ctxlab
from ctxlab.core import formats
from ctxlab.core.conflicts import ConflictFinder
from ctxlab.core.editor.hand_plan import HandPlan
from ctxlab.core.errors import ModelUnavailableError
from ctxlab.dashboard.palette import GREEN, GREY
from ctxlab.sample_sessions import FOLDER, SAMPLES
from tests.support.pages import Page
from tests.support.shared import DATA
from tests.support.workbench import bench

LOGS = [
    pytest.param(SAMPLES[1].path, id="sample"),
    *(
        pytest.param(DATA / f"corpus/claude-code/2026-02-{name}.jsonl.zst", marks=pytest.mark.data, id=name)
        for name in ("49059af7", "e44490ba", "eadedc83")
    ),
]


def tokens(page):
    card = page.app.metric[0]
    return [int(number.replace(",", "")) for number in re.findall(r"~([\d,]+)", f"{card.value} {card.delta}")]


def resized(page, percent):
    return page.fill("slider", "Target size", percent).run()


@pytest.mark.parametrize("path", LOGS)
def test_it_opens_on_half_with_one_size_and_every_typed_message(library, path):
    page = Page(library, "prune", session=library.importer.paths([path]).ids[0])
    left, whole = tokens(page)
    assert abs(left / whole - 0.5) <= 0.05 or "The floor is" in page.text
    assert re.match(r"(\d+) of \1 typed", page.app.metric[3].delta)
    assert "tokens in its messages" not in page.text
    assert next(data for data in page.components if "stretches" in data)["stretches"][0]["colour"] == GREY
    assert whole == tokens(resized(page, 100))[0] > tokens(resized(page, 75))[0] > left


@pytest.mark.parametrize("path", LOGS)
def test_a_download_opens_again_at_its_size(library, path, tmp_path):
    (session,) = ctxlab.load(path)
    half = bench(session, HandPlan("compact:target=0.5"))
    (download := tmp_path / "half.jsonl").write_bytes(formats.write(half.result(), "claude-code"))
    with warnings.catch_warnings(action="error"):
        ctxlab.load(download)
    page = Page(library, "prune", session=library.importer.paths([download]).ids[0], s="none")
    assert tokens(page)[1] == pytest.approx(half.figures().tokens, rel=0.02)


@pytest.mark.usefixtures("crude_models")
def test_a_chat_opens_on_removing_what_is_outdated_and_lists_the_facts_that_go(library):
    (id,) = library.importer.samples([sample for sample in SAMPLES if sample.has_questions]).ids
    page = Page(library, "prune", session=id)
    assert page.widget("toggle", "Remove what is outdated").value and page.widget("slider", "Target size").value == 50
    page.fill("toggle", "Remove what is outdated", False).run()
    index, _, fact = resized(page, 15).table("Lost facts")[0]
    assert fact in library.session(id).messages[int(index)].text
    assert library.saved.draft(id).spec.startswith("compact:target=0.1")
    assert "Lost facts" not in str(resized(page, 100).components)


def test_without_the_models_a_chat_is_still_cut_to_size(library, monkeypatch):
    def missing(*arguments):
        raise ModelUnavailableError("The model is not on this machine.")

    monkeypatch.setattr(ConflictFinder, "scan", missing)
    page = Page(library, "prune", session=library.importer.samples(SAMPLES[:1]).ids[0])
    left, whole = tokens(page)
    assert "What is outdated could not be removed" in page.text and left <= whole / 2


def test_the_solid_part_of_a_chats_map_is_what_is_sent_with_its_note(library):
    page = Page(library, "prune", session=library.importer.paths([FOLDER / "long-chat.json"]).ids[0])
    stretches = next(data for data in page.components if "stretches" in data)["stretches"]
    assert any(one["colour"] == GREEN for one in stretches)
    solid = sum(one["tokens"] * one["left"] for one in stretches if one["colour"] != GREY)
    assert solid == pytest.approx(tokens(page)[0], rel=0.05)
