"""A session of any length, made by repeating a real one."""

from __future__ import annotations

import json
import re
from typing import Any

import ctxlab
from benchmarks.common import reference_data


def real_session() -> ctxlab.Session:
    return ctxlab.load(reference_data() / "transcripts" / "pi" / "large-session.jsonl")[0]


def repeated(messages: list[dict[str, Any]], length: int) -> list[dict[str, Any]]:
    """Each repeat has its own call ids and camelCase names, so that it brings new text as a longer session would."""
    text, longer = json.dumps(messages), list(messages)
    while len(longer) < length:
        mark = f"R{len(longer) // len(messages)}"
        renamed = re.sub(r"(?<![\\\w])[a-z]+[A-Z]\w+|toolu_\w+", rf"\g<0>{mark}", text)
        longer += json.loads(renamed)
    return longer[:length]
