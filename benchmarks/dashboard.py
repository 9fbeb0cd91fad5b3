"""How the dashboard's speed depends on size, in a real browser. Run it with `python -m benchmarks.dashboard`."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any

from msgspec.structs import replace

from benchmarks.common import print_table
from benchmarks.long_session import real_session, repeated
from ctxlab.core.model import Session, Usage
from ctxlab.core.progress import no_progress
from ctxlab.core.pruning.inputs import as_session
from ctxlab.workspace import Workspace
from tests.support.dashboard import Dashboard, chromium, free_port, serving, settle, wait_for_port

REPEATS = 9
FILTER_CHANGES = [
    ("Project", "a"),
    ("Period", "January 2026"),
    ("Project", "All projects"),
    ("Period", "February 2026"),
    ("Project", "b"),
    ("Period", "All time"),
    ("Project", "c"),
    ("Period", "March 2026"),
    ("Project", "All projects"),
]
STARTS = 5
FIRST_TIME = 1_767_225_600  # 1 January 2026; a library spans three months
PATIENCE = 3_600_000  # milliseconds: the long session's analysis runs first, with the real models
EMPTY_APP = "import plotly.graph_objects, sqlmodel, streamlit\nstreamlit.text('Ready')\n"
IDLE = "() => document.querySelector('[data-testid=stApp]').dataset.testScriptState === 'notRunning'"

# Clicks, then waits frame by frame until our components show other data and the script has stopped.
TIMED_CLICK = """async (button) => {
    const hosts = () => [...document.querySelectorAll('[data-testid^=stBidiComponent]')]
    const read = () => hosts().map((host) => host.shadowRoot?.querySelector('.root')?.shown).join()
    const app = document.querySelector('[data-testid=stApp]'), before = read(), started = performance.now()
    button.click()
    while (!read() || read() === before || app.dataset.testScriptState !== 'notRunning') {
        if (performance.now() - started > 20000) throw new Error('The click changed nothing.')
        await new Promise(requestAnimationFrame)
    }
    await new Promise(requestAnimationFrame)
    return performance.now() - started
}"""


def _clicks(page: Any, button: Callable[[int], Any]) -> float:
    times = []
    for number in range(REPEATS):
        times.append(button(number).evaluate(TIMED_CLICK))
        settle(page)
    return float(median(times))


def session_times(browser: Any, dashboard: Dashboard, session: Session) -> list[float]:
    page = browser.new_page(viewport={"width": 1440, "height": 1200})
    page.goto(dashboard.url("session", session=session.id, turn=len(session.turns) - REPEATS))
    settle(page, PATIENCE)
    turn = _clicks(page, lambda _: page.get_by_role("button", name="Next", exact=True))
    page.goto(dashboard.url("prune", session=session.id, s="distill"))
    settle(page, PATIENCE)
    toggle = _clicks(page, lambda number: page.get_by_role("button", name=f"Drop message {number + 2}", exact=True))
    page.close()
    return [turn, toggle]


def _billed(model: Session, number: int, total: int) -> Session:
    """One of a library's sessions, with its own times and usage. Every fifth turn misses the cache."""
    messages, prompt, started = [], 0, FIRST_TIME + 87 * 86_400 * number // total
    for at, message in enumerate(model.messages[: 4 + number % 20]):
        if message.is_reply:
            cached, prompt = (prompt if at % 5 else 0), 20_000 + 900 * at
            usage = Usage(prompt, 200, cached, prompt - cached)
            message = replace(message, usage=usage, model="claude-sonnet-4-5", time=started + at)
        messages.append(message)
    origin = {"origin": {"cwd": f"/code/{'abc'[number % 3]}", "branch": f"branch-{number % 40}"}}
    return replace(model, id=f"s{number}", title=f"Session {number}", messages=tuple(messages), meta=origin)


def _loads(page: Any, url: str, table: str) -> float:
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        page.goto(url)
        page.get_by_role("table", name=table).wait_for(timeout=PATIENCE)
        page.wait_for_function(IDLE)
        times.append((time.perf_counter() - started) * 1000)
    return median(times)


def library(folder: Path, sessions: int, model: Session) -> Path:
    """A store as it is once the background work after an import has ended."""
    db = folder / f"library-{sessions}.db"
    with closing(Workspace(db)) as workspace:
        for number in range(sessions):
            saved = workspace.store.save(_billed(model, number, sessions))
            workspace.store.set_findings(saved.id, 1, [0.9, 0.5, number % 10 / 10], number % 3, number % 7)
        workspace.store.trouble.count(workspace.store.trouble.uncounted(), no_progress)
        workspace.costs.books.savings(workspace.costs.books.report())
    return db


def _filter_changes(page: Any, url: str) -> float:
    """No filter comes twice, so none is answered from a cache."""

    def option(number: int) -> Any:
        label, name = FILTER_CHANGES[number]
        page.get_by_role("combobox", name=label).click()
        return page.get_by_role("option", name=name, exact=True)

    page.goto(url)
    settle(page)
    return _clicks(page, option)


def library_times(browser: Any, db: Path) -> list[float]:
    with serving(db) as dashboard:
        page = browser.new_page(viewport={"width": 1440, "height": 1200})
        load = _loads(page, dashboard.url(), "Sessions")
        sort = _clicks(page, lambda _: page.get_by_role("button", name="Conflicts"))
        cost = _loads(page, dashboard.url("cost"), "Cache misses")
        filters = [_filter_changes(page, dashboard.url(name)) for name in ("cost", "")]
        page.close()
    return [load, sort, cost, *filters]


def start_up(browser: Any, folder: Path) -> list[float]:
    """From starting the process to seeing its first page."""
    (script := folder / "empty.py").write_text(EMPTY_APP)
    options = [
        "--server.address=127.0.0.1",
        "--server.headless=true",
        "--browser.gatherUsageStats=false",
        "--server.fileWatcherType=none",
    ]
    commands = {
        "empty": lambda port: ["streamlit", "run", str(script), f"--server.port={port}", *options],
        "ours": lambda port: ["ctxlab", "serve", "--no-browser", f"--port={port}", f"--db={folder / 'library-50.db'}"],
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(STARTS):
        for name, command in commands.items():
            page, port, started = browser.new_page(), free_port(), time.perf_counter()
            process = subprocess.Popen(
                [sys.executable, "-m", *command(port)], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            try:
                wait_for_port(port, process)
                page.goto(f"http://127.0.0.1:{port}/")
                page.locator("[data-testid=stText], tbody tr").first.wait_for()
                times[name].append((time.perf_counter() - started) * 1000)
            finally:
                page.close()
                process.terminate()
                process.wait()
    return [median(each) for each in times.values()]


def main() -> None:
    dicts = real_session().to_openai()
    sessions = [replace(as_session(repeated(dicts, length)), id=f"long-{length}") for length in (100, 10_000)]
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        folder = Path(name)
        with closing(Workspace(folder / "sessions.db")) as workspace:
            for session in sessions:
                workspace.store.save(session)
        with serving(folder / "sessions.db") as dashboard:
            small, large = (session_times(browser, dashboard, session) for session in sessions)
        few, many = (library_times(browser, library(folder, count, sessions[0])) for count in (50, 5_000))
        empty, ours = start_up(browser, folder)
    pairs = [
        ("Choose a turn", "100 and 10,000 messages", small[0], large[0]),
        ("Toggle a message", "100 and 10,000 messages", small[1], large[1]),
        ("Load the Library", "50 and 5,000 sessions", few[0], many[0]),
        ("Sort the Library", "50 and 5,000 sessions", few[1], many[1]),
        ("Load the Cost page", "50 and 5,000 sessions", few[2], many[2]),
        ("Change the filter on Cost", "50 and 5,000 sessions", few[3], many[3]),
        ("Change the filter in the Library", "50 and 5,000 sessions", few[4], many[4]),
        ("Start to first page", "an empty app and ours", empty, ours),
    ]
    rows = [[what, sizes, f"{a:,.0f} ms", f"{b:,.0f} ms", f"{b / a:.2f}"] for what, sizes, a, b in pairs]
    print_table(["Action", "Compared", "First", "Second", "Ratio"], rows)


if __name__ == "__main__":
    main()
