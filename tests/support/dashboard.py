"""A real dashboard in its own process, and a real browser to use it with."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome", "chrome"))), None)
QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
# Playwright's own way to block requests turns off the browser's cache, and each visit then fetches Streamlit again.
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for_port(port, process, seconds=120):
    deadline = time.monotonic() + seconds
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.01)
    raise RuntimeError(f"The server did not start (exit status {process.poll()}).")


class Dashboard:
    def __init__(self, port, process, log):
        self.port, self.process, self.log = port, process, log
        self.token = re.findall(r"\?token=(\w+)", log.read_text())[-1]

    def url(self, page="", **params):
        return f"http://127.0.0.1:{self.port}/{page}?{urlencode({**params, 'token': self.token}, doseq=True)}"


@contextmanager
def serving(db, *arguments, env=None, command=(sys.executable, "-m", "ctxlab"), cwd=None, port=None):
    port, log = port or free_port(), Path(db).with_suffix(".log")
    with log.open("ab") as output:
        process = subprocess.Popen(
            [*command, "serve", "--no-browser", "--port", str(port), "--db", str(db), *map(str, arguments)],
            stdout=output,
            stderr=output,
            env={**os.environ, **(env or {})},
            cwd=cwd or Path(db).parent,
        )
    try:
        wait_for_port(port, process)
        yield Dashboard(port, process, log)
    finally:
        process.terminate()
        try:
            process.wait(15)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET, LOOPBACK_ONLY])
        yield browser
        browser.close()


def settle(page, timeout=120_000):
    """Wait until the script has stopped, no background work is shown, and that has held for a moment."""
    page.wait_for_selector(".note", timeout=timeout)
    # A click reaches the server a little after it was made, so one idle frame proves nothing.
    idle = """since => {
        const busy = document.querySelector('[data-testid=stApp]').dataset.testScriptState !== 'notRunning'
            || document.querySelector('[data-testid=stProgress], [data-testid=stSkeleton], [data-stale=true]')
        if (window.settling !== since || busy) [window.settling, window.lastBusy] = [since, performance.now()]
        return performance.now() - window.lastBusy > 300
    }"""
    page.wait_for_function(idle, arg=time.monotonic(), timeout=timeout)


def resize(page, percent):
    slider = page.get_by_role("slider", name="Target size")
    slider.fill(str(percent + 1))
    slider.press("ArrowLeft")  # only a key or the pointer makes it report
    settle(page)


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()
    settle(page)


def visit(page, url):
    page.goto(url)
    settle(page, 300_000)


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()
    settle(page)


def enter(page, label, text):
    field = page.get_by_label(label, exact=True).and_(page.locator("input, textarea"))
    field.fill(text)
    field.press("Enter")
    settle(page)


def download(page, name, folder):
    with page.expect_download() as started:
        page.get_by_role("button", name=name).click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def chart_data(page, position=0):
    """The traces that a chart has drawn, by name."""
    chart = page.locator(".js-plotly-plot").nth(position)
    return chart.evaluate("chart => Object.fromEntries(chart._fullData.map(trace => [trace.name, [...trace.y]]))")


def click_turn(page, turn):
    """Click on the timeline where that turn is."""
    chart = page.locator(".js-plotly-plot").first
    x = chart.evaluate("(chart, turn) => chart._fullLayout.xaxis.l2p(turn) + chart._fullLayout.xaxis._offset", turn)
    box = chart.bounding_box()
    page.mouse.move(box["x"] + x, box["y"] + 120)
    page.wait_for_selector(".hovertext")
    page.mouse.click(box["x"] + x, box["y"] + 120)
    page.get_by_role("heading", name=f"Turn {turn} of").wait_for()
    settle(page)


def wait_for_polls(page, number):
    """Wait until the page has asked the server for news that many times."""
    script = """number => new Promise(done => {
        const send = WebSocket.prototype.send
        WebSocket.prototype.send = function (data) { send.call(this, data); if (--number === 0) done() }
    })"""
    page.evaluate(script, number)
