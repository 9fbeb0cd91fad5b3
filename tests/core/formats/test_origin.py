import pytest

import ctxlab
from ctxlab.core.formats.origin import Origin, name_projects, origin_of
from ctxlab.core.pruning.inputs import as_session
from tests.support.projects import write_log
from tests.support.shared import DATA, needs_data


def origin(tmp_path, folder):
    (session,) = ctxlab.load(write_log(tmp_path / "log.jsonl", "Go", str(folder), "main", ["2026-03-01T12:00"]))
    return origin_of(session)


@pytest.mark.parametrize(
    "folder",
    [
        "/home/ann/shop/",
        "/home/ann/shop/web/src",
        "/home/ann/shop/.worktrees/fix",
        "/home/ann/shop.worktrees/fix",
        "/home/ann/.codex/worktrees/1a2b/shop",
        "/Users/bob/shop",
        "C:\\Users\\ann\\shop\\.claude\\worktrees\\fix",
    ],
)
def test_worktrees_and_subfolders_belong_to_their_repository(tmp_path, folder):
    assert set(name_projects([origin(tmp_path, "/home/ann/shop"), origin(tmp_path, folder)]).values()) == {"shop"}


def test_a_worktree_on_this_machine_is_followed_to_its_checkout(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / ".git").write_text(f"gitdir: {tmp_path / 'shop' / '.git' / 'worktrees' / 'elsewhere'}\n")
    assert origin(tmp_path, tmp_path / "elsewhere").folder.endswith("/shop")


def test_one_remote_is_one_project_and_two_folders_of_one_name_are_two():
    origins = [Origin(folder=name, repository="ann/shop") for name in ("~/shop", "~/shop-two")]
    origins += [Origin(folder=name) for name in ("~/work/api", "~/play/api")]
    names = name_projects(origins)
    assert [names[one.folder] for one in origins] == ["shop", "shop", "work/api", "play/api"]


@pytest.mark.parametrize(
    ("system", "agent"),
    [
        ("You are Claude Code.\n - Primary working directory: /home/ann/shop\n", "claude-code"),
        ("You are Codex. <cwd>/home/ann/shop</cwd>", "codex"),
    ],
)
def test_an_agents_recorded_requests_name_it_and_its_folder(system, agent):
    session = as_session([{"role": "system", "content": system}, {"role": "user", "content": "Go."}])
    assert origin_of(session) == Origin(agent, "~/shop")


@needs_data
@pytest.mark.parametrize(
    ("name", "project"),
    [("teams/opencode", "session-bridge"), ("more-formats/amp", "testing-git-amp"), ("teams/pi", "preloop")],
)
def test_other_agents_logs_name_their_project(name, project):
    assert set(name_projects(map(origin_of, ctxlab.load(DATA / name))).values()) == {project}
