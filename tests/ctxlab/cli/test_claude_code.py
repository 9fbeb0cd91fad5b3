import json
import re
import subprocess

import pytest

from tests.support.plugin_rows import MODEL, rows_of


def test_install_writes_one_folder_whose_command_runs_and_uninstall_removes_it(run, home, tmp_path):
    folder = home / ".claude" / "skills" / "ctxlab"
    for _ in range(2):
        assert str(folder) in run("claude-code", "install", "--target", "30%").stdout
    assert all(path.is_relative_to(folder) for path in home.rglob("*") if path.is_file())
    command = json.loads((folder / "hooks" / "settings.ts").read_text().partition("=")[2])
    (tmp_path / "json.py").write_text("raise SystemExit('a file of the project was run')")
    question = json.dumps({"rows": rows_of(30), "model": MODEL}).encode()
    said = json.loads(subprocess.run(command, input=question, cwd=tmp_path, capture_output=True, check=True).stdout)
    before, after = (int(count.replace(",", "")) for count in re.findall(r"~([\d,]+\d)", said["said"]))
    assert after / before == pytest.approx(0.3, abs=0.05)
    assert "Removed" in run("claude-code", "uninstall").stdout and not folder.exists()
    assert "not installed" in run("claude-code", "uninstall").stdout


@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_a_skill_of_the_same_name_is_left_alone(run, tmp_path, monkeypatch, command):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    (skill := tmp_path / "skills" / "ctxlab" / "SKILL.md").parent.mkdir(parents=True)
    skill.write_text("Mine.")
    assert "left alone" in run("claude-code", command, status=1).stderr
    assert list(skill.parent.iterdir()) == [skill]


@pytest.mark.parametrize("target", ["20", "0%", "half", "nan"])
def test_a_target_that_is_no_share_is_refused(run, target):
    assert "such as 20%" in run("claude-code", "install", "--target", target, status=1).stderr
