"""What is measured about a pair of claims before a model reads it. `weights.json` says how much each counts."""

from __future__ import annotations

import math
import re

from ctxlab.core.conflicts import cues
from ctxlab.core.conflicts.claims import Statement, stems_of
from ctxlab.core.conflicts.pairs import Pair
from ctxlab.core.conflicts.values import Value
from ctxlab.core.text.english import NEGATIONS, is_content, stem, words_of

Signals = dict[str, float]

# The more claims a pair was picked from, the likelier a chance match. Outside these sizes the fit data shows no trend.
SMALLEST_POOL, LARGEST_POOL = 6, 100
FIRM_ANCHOR = 2.5  # more shared wording around two values says nothing more


def pool_size(pair: Pair) -> float:
    return math.log(min(max(pair.pool, SMALLEST_POOL), LARGEST_POOL) / SMALLEST_POOL)


def likeness(pair: Pair) -> Signals:
    """Whether they are about the same thing."""
    a, b = pair.a, pair.b
    shared = pair.weight(a.stems & b.stems)
    smaller, larger = sorted(max(pair.weight(s.stems), 1e-9) for s in (a, b))
    subjects = [{stem(word) for word in s.clause.subject if is_content(word)} for s in (a, b)]
    lacking = [bool(subjects[0] - b.stems), bool(subjects[1] - a.stems)]
    return {
        "bias": 1,
        "similarity": 2 * min(pair.similarity, 0.75),
        "shared": shared > 0,
        "shared_weight": min(shared, 3) / 2,
        "covered": shared / smaller,
        "covered_larger": shared / larger,
        "length": math.log(max(len(a.stems), len(b.stems), 4) / 4),
        "not_nearest": pair.rank > 0,
        "far_rank": math.log(1 + pair.rank),
        "other_subject": pair.english and all(lacking),
        "one_other_subject": pair.english and any(lacking),
        "same_subject": pair.english and all(subjects) and not any(lacking),
        "fragment": pair.english and not (a.clause.verb and b.clause.verb),
    }


def difference(pair: Pair) -> Signals:
    """Whether they differ on one point: a denial, a value or a word."""
    a, b = pair.a, pair.b
    points = max(len(pair.slots), sum(rivals.anchor > 0 for rivals in pair.rivals))
    switched = {"on", "off"} <= {*a.words} ^ {*b.words}
    valued = any(not pair.other_kind & set(words_of(f"{x.text} {y.text}")) for x, y, _ in pair.rivals)
    found: Signals = {
        "two_points": points >= 2,
        "denial_and_point": pair.denied and points >= 1,
        "other_kind": bool(pair.other_kind),
        "other_kind_and_point": bool(pair.other_kind) and (pair.denied or valued or switched or points >= 2),
        "other_name_and_point": (pair.denied or points >= 2) and any(r.a.kind in ("name", "code") for r in pair.rivals),
        "slot_in_subject": any(
            set(a.words[x]) & set(a.clause.subject) and set(b.words[y]) & set(b.clause.subject) for x, y in pair.slots
        ),
        "both_negated": a.negated and b.negated,
    }
    if pair.denied:
        plain, denial = (b, a) if a.negated else (a, b)
        at = next((i for i, word in reversed(list(enumerate(denial.words))) if word in NEGATIONS), 0)
        scope = set(stems_of(" ".join(denial.words[at:]))) or denial.stems
        found |= {
            "denial": 1,
            "later_denial": b.negated,
            "denied_covered": pair.weight(scope & plain.stems) / max(pair.weight(scope), 1e-9),
            "denied_shared": min(pair.weight(scope & plain.stems), 3) / 2,
            "never": "never" in denial.words and not denial.clause.command,
        }
    elif pair.rivals:
        x, y, anchor = pair.rivals[0]
        found |= {
            "rivals": 1,
            "anchor": min(anchor, FIRM_ANCHOR) / 2,
            "rival_names": x.kind in ("name", "code"),
            "rival_dates": x.kind in ("date", "weekday", "clock"),
            "rival_years": bool(x.date[0] and y.date[0]),
            "same_lead": _lead(a, x) == _lead(b, y) != [],
            "changed": bool(cues.CHANGE.search(b.text)),
            "changed_anchor": bool(cues.CHANGE.search(b.text)) * min(anchor, FIRM_ANCHOR) / 2,
            "other_names": any(v.kind == "name" and not mentions(a.reading, v) for v in b.values if v != y),
            "rival_amounts": x.is_amount and x.kind == y.kind and x.unit == y.unit,
            "only_amount": x.kind != "name"
            and a.text[: x.start] + a.text[x.end :] == b.text[: y.start] + b.text[y.end :],
            "rival_subjects": all(v.text.lower().split()[-1] in s.clause.subject for s, v in ((a, x), (b, y))),
        }
    return found


def _lead(statement: Statement, value: Value) -> list[str]:
    return stems_of(statement.text[: value.start])[-1:]


def mentions(text: str, value: Value) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(value.text)}(?![\w+#])", text, re.IGNORECASE))
