"""A hand plan means what it shows, whatever is done to it and from however many tabs."""

import random

import pytest

from ctxlab.core import formats
from ctxlab.core.editor import bulk
from ctxlab.core.editor.hand_plan import Choice, HandPlan, texts_of
from ctxlab.core.errors import SpecError
from ctxlab.core.pruning.inputs import as_session
from ctxlab.dashboard.components.messages import as_sent, recorded
from ctxlab.sample_sessions import SAMPLES
from ctxlab.storage.store import NameTakenError
from ctxlab.workspace import Workspace
from ctxlab.workspace.editing import Editing
from tests.support.chats import agent_run
from tests.support.shared import TRANSCRIPTS, needs_data
from tests.support.workspace import finished

KEEP, PIN, DROP = Choice("keep"), Choice("pin"), Choice("drop")
SPECS = ["none", "distill", "mask:keep=1", "window:budget=1500", "distill:budget=2500", "apoptosis:half_life=3"]


@pytest.fixture
def session(workspace):
    return workspace.session(workspace.store.save(as_session(agent_run(6))).id)


def bench_of(workspace, session, editing):
    """As the page gets it."""
    plan = editing.plan
    bench = finished(workspace.replays.workbench(session, plan, editing.owner))
    bench.apply(plan.choices)
    return bench


def choose(editing, id, choice):
    editing.change(lambda plan: plan.choosing([id], choice))


def test_two_tabs_add_to_each_other_and_each_undoes_only_its_own(workspace, session):
    first, second = (Editing(workspace.saved, session.id, "distill") for _ in range(2))
    choose(first, "3", PIN)
    first.use("mask")
    choose(second, "3", Choice("edit", texts=("new",)))
    choose(second, "5", DROP)
    assert first.plan == second.plan
    assert (first.plan.spec, first.plan.actions("3"), first.plan.actions("5")) == ("mask", ("pin", "edit"), ("drop",))
    first.undo()
    first.undo()  # the pin, which the other tab has built on since
    assert (first.plan.spec, first.plan.actions("3"), first.plan.actions("5")) == (
        "distill",
        ("pin", "edit"),
        ("drop",),
    )


def test_an_edit_from_a_stale_tab_is_refused(workspace, session):
    first, second = (Editing(workspace.saved, session.id, "distill") for _ in range(2))
    message = session.messages[3]
    first.edit(message, texts_of(message, None), ("first",))
    with pytest.raises(SpecError, match="another tab"):
        second.edit(message, texts_of(message, None), ("second",))
    assert second.plan.choices["3"].texts == ("first",)


def test_a_links_strategy_is_stored_only_with_a_change(workspace, session):
    editing = Editing(workspace.saved, session.id, "distill")
    editing.use("mask")
    editing.previewed = "dedupe"
    assert (editing.plan.spec, editing.stored.spec) == ("dedupe", "mask")
    choose(editing, "3", PIN)
    assert editing.stored == HandPlan("dedupe", {"3": PIN})
    editing.undo()
    assert editing.plan == HandPlan("dedupe")
    editing.undo()
    assert editing.plan == HandPlan("mask")


def test_a_drop_of_many_spares_what_was_chosen_to_stay(workspace, session):
    editing = Editing(workspace.saved, session.id, "distill")
    for id, choice in {"3": PIN, "5": KEEP, "7": Choice("edit", texts=("mine",))}.items():
        choose(editing, id, choice)
    spared = editing.choose_all(bench_of(workspace, session, editing), dict.fromkeys(range(2, 10)), DROP)
    bench = bench_of(workspace, session, editing)
    assert spared == 3
    assert [bench.fates[slot] for slot in (3, 5, 7, 9)] == ["kept", "kept", "edited", "dropped"]


def test_a_saved_plan_is_replaced_only_if_asked_and_can_be_had_back(workspace, session):
    saved, old, new = workspace.saved, HandPlan("mask"), HandPlan("dedupe")
    saved.save_plan(session.id, "Mine", old)
    saved.save_plan(session.id, "Mine", old)
    with pytest.raises(NameTakenError, match="Mine"):
        saved.save_plan(session.id, " Mine ", new)
    saved.save_plan(session.id, "Mine", new, replace=True)
    workspace.restore([item.key for item in workspace.store.trash.contents()])
    assert saved.plans(session.id) == {"Mine": new, "Mine (2)": old}


def said(blocks):
    """A format may part or join messages and texts, and spells an empty one its own way."""
    texts = (text for style, text in blocks if style != "aside" and text != "(no output)")
    return "".join("".join(texts).split())


class Tabs:
    """Does at random what a user can do, and keeps a plain model of what one tab's history should be."""

    def __init__(self, path, source, seed):
        self.path, self.random = path, random.Random(seed)
        self.workspace = Workspace(path)
        self.session_id = self.workspace.importer.paths([source]).ids[0]
        self.saved, self.expected, self.edits = {}, HandPlan("distill"), 0
        self.open()

    def open(self):
        self.session = self.workspace.session(self.session_id)
        self.editing = Editing(self.workspace.saved, self.session_id, "distill")
        self.past, self.future = [], []

    def changed(self):
        if self.editing.plan != self.expected:
            self.past.append(self.expected)
            self.expected, self.future = self.editing.plan, []

    def message(self):
        """Mostly one that has a choice already, since that is where choices could wipe each other."""
        chosen = [message for message in self.bench.messages if message.id in self.expected.choices]
        return self.random.choice(chosen if chosen and self.random.random() < 0.5 else self.bench.messages)

    def choose(self):
        id, choice = self.message().id, self.random.choice([KEEP, PIN, DROP, Choice("shorten", 30)])
        held = set(self.expected.actions(id))
        choose(self.editing, id, choice)
        assert held & {"pin", "edit"} <= set(self.editing.plan.actions(id))
        self.changed()

    def take_back(self):
        id, action = self.message().id, self.random.choice(["keep", "pin", "drop", "shorten", "edit"])
        self.editing.change(lambda plan: plan.taking_back(id, action))
        assert set(self.editing.plan.actions(id)) == set(self.expected.actions(id)) - {action}
        self.changed()

    def edit(self):
        message, self.edits = self.message(), self.edits + 1
        seen = texts_of(message, self.expected.choices.get(message.id))
        self.editing.edit(message, seen, tuple(f"Edit {self.edits}.{at}" for at in range(len(seen))))
        self.changed()

    def many(self):
        kind = self.random.choice(bulk.kinds(self.bench))
        self.editing.choose_all(self.bench, kind.slots, self.random.choice([DROP, Choice("shorten", 20), None]))
        self.changed()

    def strategy(self):
        self.editing.use(self.random.choice(SPECS))
        self.changed()

    def undo(self):
        self.editing.undo()
        if self.past:
            self.future.append(self.expected)
            self.expected = self.past.pop()

    def redo(self):
        self.editing.redo()
        if self.future:
            self.past.append(self.expected)
            self.expected = self.future.pop()

    def save(self):
        self.saved[name := self.random.choice("AB")] = self.expected
        self.workspace.saved.save_plan(self.session_id, name, self.editing.plan, replace=True)

    def reopen(self):
        for plan in list(self.workspace.saved.plans(self.session_id).values())[:1]:
            self.editing.change(lambda now, plan=plan: plan)
        self.changed()

    def restart(self):
        before = formats.write(self.bench.result())
        self.workspace.close()
        self.workspace = Workspace(self.path)
        self.open()
        assert formats.write(bench_of(self.workspace, self.session, self.editing).result()) == before

    def step(self):
        steps = [self.choose] * 4 + [self.edit, self.undo] * 2
        steps += [self.take_back, self.many, self.strategy, self.redo, self.save, self.reopen, self.restart]
        self.random.choice(steps)()

    def check(self):
        self.bench = bench = bench_of(self.workspace, self.session, self.editing)
        assert self.editing.plan == self.expected
        assert self.workspace.saved.plans(self.session_id) == self.saved
        entries = [bench.entry(slot) for slot in range(len(bench.messages))]
        assert bench.fates == [entry.fate for entry in entries]
        after = [recorded(e.message) if e.sent == (e.message,) else as_sent(e) for e in entries]
        file = formats.write(bench.result())
        downloaded = next(formats.read_bytes(file, "download")).history()
        assert said(block for message in downloaded for block in recorded(message).blocks) == said(
            block for pane in after for block in pane.blocks
        )
        for entry in entries:
            actions = self.expected.actions(entry.message.id)
            if actions and "drop" not in actions and entry.message.parts:
                assert entry.fate != "dropped", entry.reason
                if "edit" in actions:
                    assert all(
                        text.encode() in file
                        for text in self.expected.choices[entry.message.id].texts[:1]
                        if text.startswith("Edit ")
                    )


def run(path, source, seed, steps):
    tabs = Tabs(path, source, seed)
    try:
        tabs.check()
        for _ in range(steps):
            tabs.step()
            tabs.check()
    finally:
        tabs.workspace.close()


@pytest.mark.parametrize(("sample", "seed"), [(0, 1), (1, 2), (1, 3)])
def test_the_download_is_always_the_after_column(tmp_path, sample, seed):
    run(tmp_path / "store.db", SAMPLES[sample].path, seed, steps=40)


@needs_data
@pytest.mark.parametrize("pattern", ["claude-code/JSSoundRecorder/7acd37a8-*.jsonl", "codex/**/*.jsonl"])
def test_so_it_is_for_real_logs(tmp_path, pattern):
    run(tmp_path / "store.db", min(TRANSCRIPTS.glob(pattern)), seed=4, steps=20)


@needs_data
def test_a_secret_that_is_edited_out_is_nowhere_in_the_download(workspace):
    (id, *_) = workspace.importer.paths([TRANSCRIPTS / "claude-code/entire-git-sync/cea42415e239-0.jsonl"]).ids
    session, editing = workspace.session(id), Editing(workspace.saved, id, "distill")
    first = session.messages[0]
    secret = first.text.splitlines()[0][:40].encode()
    assert formats.write(session).count(secret) > 1
    editing.edit(first, texts_of(first, None), ("Nothing to see.",))
    assert secret not in formats.write(bench_of(workspace, session, editing).result())
