"""What is measured about claims from two messages: what kind of remarks they are, and where in the session."""

from __future__ import annotations

import math
from itertools import pairwise

from ctxlab.core.conflicts import cues
from ctxlab.core.conflicts.pairs import Pair
from ctxlab.core.conflicts.signals import Signals, difference, likeness, pool_size
from ctxlab.core.text.english import DEFINITE, stem


def speech_signals(pair: Pair) -> Signals:
    a, b = pair.a, pair.b
    found = likeness(pair) | difference(pair)
    commands = sum(s.clause.command if pair.english else s.claim.type == "rule" for s in (a, b))
    first_person = all(cues.FIRST_PERSON.search(s.text) for s in (a, b))
    by_assistant = b.claim.role == "assistant"
    unrelated = not found["shared"] and pair.similarity < 0.3
    pool = pool_size(pair)
    both = f"{a.text} {b.text}"
    listing = (
        not pair.denied
        and not any(r.a.is_amount or r.a.kind in ("date", "weekday", "clock") for r in pair.rivals[:1])
        and not cues.EXCLUSIVE.search(both)
        and not cues.OPPOSITE.search(both)
    )
    verbs = [{stem(verb.lower()) for verb in cues.MANY.findall(" ".join(s.words[:6]))} for s in (a, b)]
    return found | {
        "also": listing and bool(cues.ADDITION.search(b.text)),
        "one_of_many": listing
        and bool(verbs[0] & verbs[1])
        and bool(pair.slots)
        and not pair.other_kind
        and not cues.RANKING.search(both),
        "many_verb": listing and bool(verbs[0] & verbs[1]),
        "exclusive": bool(cues.EXCLUSIVE.search(both)),
        "copula": all(s.clause.verb in ("is", "are") for s in (a, b)) and found["same_subject"],
        "preference": a.claim.type == b.claim.type == "preference",
        "inferred": a.inferred or b.inferred,
        "other_time": bool(cues.PAST.search(a.text)) != bool(cues.PAST.search(b.text)),
        "status": by_assistant and bool(cues.STATUS.search(b.text)),
        "by_assistant": by_assistant,
        "refusal": a.claim.role == "system" and b.negated,
        "technical": pair.tool_runs > 0 and any(cues.WORK.search(s.claim.text) for s in (a, b)),
        "progress": by_assistant and bool(cues.UNDER_WAY.search(both)),
        "own_view": by_assistant and first_person and not pair.tool_runs,
        "pronouns": sum(bool({"it", "that", "they", "them"} & set(s.words)) and not s.context for s in (a, b)) / 2,
        "pool_plan": pool * any(cues.INTENT.search(s.text) for s in (a, b)),
        "other_definite": any(w in DEFINITE and n in pair.other_kind for w, n in pairwise(a.words))
        and any(w in DEFINITE and n in pair.other_kind for w, n in pairwise(b.words))
        and not cues.CHOOSING.search(both),
        "bare_answer": not found["shared"] and any(not s.clause.verb and len(s.words) <= 6 for s in (a, b)),
        "yes_no": any(s.words[:1] in (["yes"], ["no"]) and len(s.words) <= 6 for s in (a, b)),
        "pool_same_subject": pool * found["same_subject"],
        "pool_changed": pool * found.get("changed", 0),
        "pool_never": pool * found.get("never", 0) * b.negated,
        "first_person": first_person,
        "two_commands": commands == 2 and not by_assistant,
        "unrelated_command": commands > 0 and unrelated,
        "unrelated": unrelated and not first_person,
        "request": any(cues.REQUEST.search(s.text) for s in (a, b)),
        "intent": any(cues.INTENT.search(s.text) for s in (a, b)),
        "asked": a.asked or b.asked,
        "system": a.claim.role == "system",
        "conditional_rule": a.claim.role == "system" and bool(cues.CONDITION.search(a.text)),
        "field": by_assistant and any(cues.FIELD.match(s.text) for s in (a, b)),
        # An agent's tools change the very things that it reports on.
        "assistant_after_tools": by_assistant and pair.tool_runs > 0,
        "work_in_progress": by_assistant and pair.tool_runs > 0 and any(cues.WORK.search(s.claim.text) for s in (a, b)),
        "long_message": 0.0 if a.claim.role == "system" else math.log(max(a.siblings, b.siblings, 3) / 3),
        "pool": pool,
        "pool_unshared": pool * (1 - found["covered"]),
        "pool_no_point": pool * (not pair.denied and not pair.rivals),
        "context": bool(a.context or b.context),
        "japanese": not pair.english,
    }
