"""Small model-written files, each of which shows one way to misread a transcript."""

from pathlib import Path

from ctxlab.core import formats

CASES = Path(__file__).resolve().parents[1] / "core" / "formats" / "fixtures"


def case(name, report=None):
    (session,) = formats.read(CASES / name, report)
    return session


def typed(messages):
    return [message.text for message in messages if message.typed]


def outputs(messages):
    return [result.text for message in messages for result in message.results]
