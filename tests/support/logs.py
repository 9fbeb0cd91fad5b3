"""The model-written logs in `tests/fixtures/logs`, as they are or with changes."""

import json
from pathlib import Path

from ctxlab.core import formats

LOGS = Path(__file__).parents[1] / "fixtures" / "logs"


def case(name, report=None):
    return list(formats.read(LOGS / name, report))


def records_of(name):
    text = (LOGS / name).read_text()
    return [json.loads(line) for line in text.splitlines()] if name.endswith(".jsonl") else json.loads(text)


def edited_case(folder, given, *changes, report=None):
    """The sessions of a log or of a JSON value, after each (old, new) replacement in its compact text."""
    text = json.dumps(records_of(given) if isinstance(given, str) else given, separators=(",", ":"))
    for old, new in changes:
        assert old in text
        text = text.replace(old, new) if old else text
    (folder / "log.json").write_text(text)
    return list(formats.read(folder / "log.json", report))


def typed(session):
    return [message.text for message in session.messages if message.typed]


def context(session):
    """What each message still in the context says or returns."""
    return [text for message in session.history() if (text := message.text or "".join(r.text for r in message.results))]
