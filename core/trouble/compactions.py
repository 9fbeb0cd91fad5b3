"""What a recorded compaction dropped: typed instructions, names, and what the agent then fetched again."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile

from msgspec.structs import replace

from ctxlab.core.model import Compaction, Message, Session, Unknown
from ctxlab.core.text.english import is_content, stem, words_of
from ctxlab.core.text.literals import is_literal, lines_in, literals_in, shown_texts, tokens_in
from ctxlab.core.text.sentences import split_sentences
from ctxlab.core.text.wording import count, first_few
from ctxlab.core.trouble.actions import Action
from ctxlab.core.trouble.finding import Trouble, excerpt
from ctxlab.core.trouble.rereads import is_read

KEPT_SHARE = 0.6  # of an instruction's words; a summary that has as many in one passage has reworded it
PASTED_CHARS = 1500  # a longer prompt is mostly a plan, a review or a log, whose names nobody chose to say
SHOWN = 5
# A rule that holds from then on, as against a request that was dealt with when it was made.
_STANDING = re.compile(
    r"(?:^|[,;:] |\b(?:please|and|but|you|we|should|must) )(?:never|always|avoid|only (?:use|edit|touch|change)"
    r"|(?:do not|don['’]?t)(?! (?:know|think|see|need|have|understand|worry|care|get|want to know|like|mind)))\b"
    r"|\b(?:must(?! have| be a)|from now on|going forward|remember (?:to|that)|at all times|under no circumstances)\b",
    re.IGNORECASE,
)
_RULE_WORDS = frozenset(map(stem, ("never", "always", "avoid", "must", "remember", "please", "don")))


def _terms(text: str) -> set[str]:
    return {stem(word) for word in words_of(text.lower()) if is_content(word)} - _RULE_WORDS


def _instructions(lost: Sequence[Message], left: Sequence[str]) -> Iterator[str]:
    passages: list[set[str]] = []
    for message in lost:
        text = message.typed_text
        for sentence in (text[span.start : span.end] for span in split_sentences(text)):
            terms = _terms(sentence) if _STANDING.search(sentence) and not sentence.endswith("?") else set()
            if terms and not passages:
                passages = [_terms(line) for whole in left for line in whole.split("\n")]
            if terms and all(len(terms & passage) < KEPT_SHARE * len(terms) for passage in passages):
                yield sentence


def _names(text: str) -> list[str]:
    return [token for token in tokens_in(text) if is_literal(token) and not token.replace(".", "").isdigit()]


def _found_again(names: set[str], later: Sequence[Message], start: int) -> dict[str, int]:
    """The names that came back in a tool's output, and that the model then used. Each with that output's index."""
    shown: dict[str, int] = {}
    used: dict[str, int] = {}
    unseen = set(names)
    for index, message in enumerate(later, start):
        literals = {name for text in shown_texts(message, thinking=False) for name in literals_in(text)}
        if message.is_reply:
            used |= {name: shown[name] for name in literals.intersection(shown)}
        elif message.author == "tool":
            shown |= dict.fromkeys(literals & unseen, index)
        unseen -= literals
    return used


def _loss(
    session: Session, compaction: Compaction, end: int, before: list[Message], actions: Sequence[Action]
) -> Iterator[Trouble]:
    messages = session.messages
    first_turn = compaction.at + len(list(takewhile(lambda one: not one.is_reply, messages[compaction.at : end])))
    after = session.history(first_turn)
    kept = {message.id for message in after if not message.edited}
    lost = [message for message in before if message.id not in kept]
    left = [text for message in after for text in shown_texts(message)]
    is_sealed = any(
        type(part) is Unknown and "compaction" in part.kind and not part.text for m in after for part in m.parts
    )
    remaining = "\n".join(left)
    typed = (one.typed_text for one in lost if len(one.typed_text) <= PASTED_CHARS)
    names = (
        []
        if is_sealed
        else [
            n for n in dict.fromkeys(n for text in typed for n in _names(text)) if n.rpartition("/")[2] not in remaining
        ]
    )
    instructions = [] if is_sealed else list(dict.fromkeys(_instructions(lost, left)))
    found = _found_again(set(names), messages[first_turn:end], first_turn) if names else {}
    files = _read_again(messages, {one.id for one in lost}, actions, compaction.at, end)
    if not (instructions or names or files):
        return
    dropped = [count(len(some), noun) for some, noun in ((instructions, "typed instruction"), (names, "name")) if some]
    fetched = [count(len(some), noun) for some, noun in ((found, "name"), (files, "file")) if some]
    again = f"fetched {' and '.join(fetched)} again."
    if dropped:
        explanation = f"The compaction dropped {' and '.join(dropped)}." + (
            f" The agent then {again}" if fetched else ""
        )
    else:
        explanation = f"After the compaction, the agent {again}"
    explanation += " Its summary is encrypted, so what that kept is not known." if is_sealed else ""
    evidence = [f"Instruction: {excerpt(one)}" for one in instructions[:SHOWN]]
    for label, some in (("Names", names), ("Found again", list(found)), ("Read again", list(files))):
        evidence += [f"{label}: {', '.join(first_few([excerpt(one) for one in some], SHOWN))}"] if some else []
    outputs = sorted({*found.values(), *(action.answer for action in files.values())})
    fetches = [*files.values(), *(action for action in actions if action.answer in found.values())]
    turns, calls = tuple(sorted({action.reply for action in fetches})), tuple(action.call.id for action in fetches)
    summary = max(compaction.kept or (0,))  # some logs record it just ahead of the compaction
    index = summary if summary == compaction.at - 1 and messages[summary].author == "client" else compaction.at
    yield Trouble(
        "lost_in_compaction", min(index, len(messages) - 1), explanation, tuple(evidence), turns, tuple(outputs), calls
    )


def _read_again(
    messages: Sequence[Message], lost: set[str], actions: Sequence[Action], start: int, end: int
) -> dict[str, Action]:
    """The first read, after the compaction, of each file whose lines it had mostly dropped."""
    dropped: dict[str | None, set[str]] = defaultdict(set)
    files: dict[str, Action] = {}
    for action in filter(is_read, actions):
        lines = set(lines_in(action.output))
        if messages[action.answer].id in lost:
            dropped[action.file] |= lines
        elif start <= action.reply < end and action.file and 2 * len(lines & dropped[action.file]) > len(lines):
            files.setdefault(action.file, action)
    return files


def compaction_losses(session: Session, actions: Sequence[Action]) -> Iterator[Trouble]:
    answers = [action.answer for action in actions]
    places = {message.id: index for index, message in enumerate(session.messages)}
    ends = [compaction.at for compaction in session.compactions[1:]] + [len(session.messages)]
    for number, (compaction, end) in enumerate(zip(session.compactions, ends, strict=False)):
        if not compaction.undo:
            before = replace(session, compactions=session.compactions[:number]).history(compaction.at)
            start = min((places[message.id] for message in before if message.role != "system"), default=0)
            yield from _loss(
                session, compaction, end, before, actions[bisect_left(answers, start) : bisect_left(answers, end)]
            )
