"""Restarts the dashboard under an open Live page while the models load. Run it with `python -m benchmarks.restarts`."""

from __future__ import annotations

import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from tests.support.dashboard import chromium, free_port, serving, settle

RESTARTS = 20
PATIENCE = 300_000  # milliseconds


def tracebacks(browser: Any, folder: Path, restarts: int) -> list[str]:
    """Each start finds a new turn in a watched log, so the models load just as the page reconnects and draws."""
    (logs := folder / "logs").mkdir()
    port, found = free_port(), []
    with closing(browser.new_page()) as page:
        for number in range(restarts + 1):
            with (logs / "chat.jsonl").open("a") as log:
                for role in ("user", "assistant"):
                    log.write(json.dumps({"role": role, "content": f"The {role} has {number} red boxes."}) + "\n")
            with serving(folder / "store.db", "--watch", logs, port=port) as dashboard:
                if not number:
                    page.goto(dashboard.url("live", follow="newest"))
                page.locator("article", has_text=f"The assistant has {number} red").wait_for(timeout=PATIENCE)
                settle(page, PATIENCE)
                found += page.get_by_test_id("stException").all_inner_texts()
    return found + dashboard.log.read_text().split("Traceback")[1:]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        errors = tracebacks(browser, Path(name), RESTARTS)
    print(*errors, f"{len(errors)} tracebacks in {RESTARTS} restarts", sep="\n")
    sys.exit(bool(errors))
