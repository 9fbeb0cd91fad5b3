from subprocess import CompletedProcess

import pytest

from ctxlab.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs `ctxlab` in this process, in tmp_path and with a store there. What would be a traceback fails the test."""
    monkeypatch.setenv("CTXLAB_DB", str(tmp_path / "store.db"))
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        done = CompletedProcess(arguments, ended.value.code, *capsys.readouterr())
        assert "Traceback" not in done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run
