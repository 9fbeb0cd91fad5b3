"""What is measured about claims from two retrieved chunks. Labelled chunks are few, so the signals are few too."""

from __future__ import annotations

import math
import re
from difflib import SequenceMatcher

from ctxlab.core.conflicts.claims import Statement, stems_of
from ctxlab.core.conflicts.pairs import Pair, is_news
from ctxlab.core.conflicts.signals import Signals, difference, likeness, pool_size
from ctxlab.core.conflicts.values import Value

_BORROWED = """bias covered covered_larger same_subject denial denied_covered denial_and_point rivals
    anchor same_lead rival_names rival_amounts rival_subjects slot_in_subject"""
# These rest on finding a sentence's subject, which fails on the long sentences and scraps of scraped pages.
_IF_FEW = "other_subject other_kind_and_point two_points"
_LISTED = re.compile(r"[,;·|•] ?$")
_NUMBERED = re.compile(r"[A-Z]\w+\.? #?$")  # "Volume 5" names a thing, and measures nothing


def chunk_signals(pair: Pair) -> Signals:
    general = likeness(pair) | difference(pair)
    crowded = min(pool_size(pair) + math.log(max(len(pair.a.claim.text), len(pair.b.claim.text), 80) / 80), 1)
    found = {name: general[name] for name in _BORROWED.split() if name in general}
    found |= {name: general[name] * (1 - crowded) for name in _IF_FEW.split()}
    found |= {
        "similarity": 3 * pair.similarity,
        "pool": crowded,
        "scrap": crowded * max(map(_scrappiness, (pair.a, pair.b))),
    }
    if pair.denied or not pair.rivals:
        return found | {"pool_no_value": crowded}
    x, y, _ = pair.rivals[0]
    sides = (pair.a, x), (pair.b, y)
    leads = [statement.text[: value.start] for statement, value in sides]
    before, after = pair.same_flanks(x, y)
    near = [word for statement, value in sides for flank in statement.flanks[value] for word in flank[:4]]
    names = x.kind == "name"
    return found | {
        "flank_before": before / 3,
        "flank_after": after / 3,
        "full_dates": all(x.date + y.date),
        "after_by": all(statement.flanks[value][0][:1] == ["by"] for statement, value in sides),
        "one_elsewhere": not (is_news(x, pair.b) and is_news(y, pair.a)),
        "known_name": names and max(_known(x, pair.b), _known(y, pair.a)),
        "spelled_alike": names and max(2 * SequenceMatcher(None, x.unit, y.unit).ratio() - 1, 0),
        "nearly_equal": x.is_amount and not x.date[0] and abs(x.low - y.low) < 0.02 * abs(x.low),
        "other_kind_of_value": x.kind != y.kind or bool(x.date[0]) != bool(y.date[0]),
        "rival_codes": "code" in (x.kind, y.kind),
        "among_numbers": 2 * sum(map(str.isdigit, near)) / max(len(near), 1),
        "listed": sum(bool(_LISTED.search(lead)) for lead in leads) / 2,
        "numbered": x.kind == "number" and all(map(_NUMBERED.search, leads)),
    }


def _known(value: Value, other: Statement) -> float:
    """The share of a value's words that the other's chunk has too."""
    stems = stems_of(value.text)
    return sum(each in other.vocabulary for each in stems) / max(len(stems), 1)


def _scrappiness(statement: Statement) -> float:
    """1 for a menu, a title or a stump, and 0 for running prose, which has many lower-case words."""
    return max(1 - sum(map(str.islower, statement.text.split())) / 5, 0) if statement.language == "english" else 0
