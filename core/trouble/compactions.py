"""Finds what a recorded compaction dropped: typed instructions, names, and files that the agent then read again."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass
from itertools import takewhile

from msgspec.structs import replace

from ctxlab.core.formats.readers.chat import block_compactions
from ctxlab.core.model import COMPACTION, Compaction, Message, Session, Unknown
from ctxlab.core.text.english import is_content, stem, words_of
from ctxlab.core.text.literals import is_literal, lines_in, literals_in, shown_texts, tokens_in
from ctxlab.core.text.sentences import split_sentences
from ctxlab.core.text.wording import count, first_few
from ctxlab.core.trouble.actions import Attempt
from ctxlab.core.trouble.finding import Trouble, excerpt
from ctxlab.core.trouble.rereads import is_read

KEPT_SHARE = 0.6  # an instruction counts as kept if one line of the summary has this share of its words
PASTED_CHARS = 1500  # a longer prompt is mostly a plan, a review or a log, whose names nobody chose to say
SHOWN = 5
_SUMMARY = "This session is being continued from a previous conversation"  # Claude Code
# Matches a standing instruction, as opposed to a one-off request.
_STANDING = re.compile(
    r"(?:^|[,;:] |\b(?:please|and|but|you|we|should|must) )(?:never|always|avoid|only (?:use|edit|touch|change)"
    r"|(?:do not|don['’]?t)(?! (?:know|think|see|need|have|understand|worry|care|get|want to know|like|mind)))\b"
    r"|\b(?:must(?! have| be a)|from now on|going forward|remember (?:to|that)|at all times|under no circumstances)\b",
    re.IGNORECASE,
)
_RULE_WORDS = frozenset(map(stem, ("never", "always", "avoid", "must", "remember", "please", "don")))


def with_compactions(session: Session) -> Session:
    """Infer compactions from their summaries, for a bare message list that does not record them."""
    if session.compactions:
        return session
    messages = list(session.messages)
    system = tuple(takewhile(lambda index: messages[index].role == "system", range(len(messages))))
    summaries = [
        Compaction(index, system)
        for index, message in enumerate(messages)
        if index > len(system) and message.author == "client" and message.text.startswith(_SUMMARY)
    ]
    return replace(session, compactions=tuple(summaries or block_compactions(messages)))


def _terms(text: str) -> set[str]:
    return {stem(word) for word in words_of(text.lower()) if is_content(word)} - _RULE_WORDS


def _is_among(terms: set[str], passages: Sequence[set[str]]) -> bool:
    return any(len(terms & passage) >= KEPT_SHARE * len(terms) for passage in passages)


def _instructions(lost: Sequence[Message], left: Sequence[str]) -> Iterator[str]:
    passages: list[set[str]] = []
    for message in lost:
        text = message.typed_text
        for sentence in (text[span.start : span.end] for span in split_sentences(text)):
            terms = _terms(sentence) if _STANDING.search(sentence) and not sentence.endswith("?") else set()
            if terms and not passages:
                passages = [_terms(line) for whole in left for line in whole.split("\n")]
            if terms and not _is_among(terms, passages):
                yield sentence


def _names(text: str) -> list[str]:
    return [token for token in tokens_in(text) if is_literal(token) and not token.replace(".", "").isdigit()]


def _found_again(names: set[str], later: Sequence[Message], start: int) -> dict[str, int]:
    """Map each name that came back in a tool's output, and that the model then used, to that output's index."""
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


def _typed_again(instructions: Sequence[str], later: Sequence[Message]) -> list[str]:
    prompts = [_terms(message.typed_text) for message in later if message.typed_text] if instructions else []
    return [one for one in instructions if _is_among(_terms(one), prompts)]


def _is_sealed(context: Sequence[Message]) -> bool:
    parts = (part for message in context for part in message.parts)
    return any(type(part) is Unknown and "compaction" in part.kind and not part.text for part in parts)


def _is_summary(message: Message) -> bool:
    return COMPACTION in message.unknown_kinds or (message.author == "client" and message.role != "system")


def _dropped_names(lost: Sequence[Message], left: Sequence[str]) -> list[str]:
    typed = (message.typed_text for message in lost if len(message.typed_text) <= PASTED_CHARS)
    remaining = "\n".join(left)
    names = dict.fromkeys(name for text in typed for name in _names(text))
    return [name for name in names if name.rpartition("/")[2] not in remaining]


@dataclass
class _Loss:
    instructions: list[str]
    names: list[str]
    retyped: list[str]  # the instructions that the user typed again
    found: dict[str, int]  # the names that came back, each with the index of its output
    files: dict[str, Attempt]
    is_sealed: bool

    @property
    def explanation(self) -> str:
        def counted(*kinds: tuple[Sized, str]) -> str:
            return " and ".join(count(len(some), noun) for some, noun in kinds if some)

        dropped = counted((self.instructions, "typed instruction"), (self.names, "name"))
        fetched = counted((self.found, "name"), (self.files, "file"))
        sentences = [
            dropped and f"The compaction dropped {dropped}.",
            fetched
            and f"{'The agent then' if dropped else 'After the compaction, the agent'} fetched {fetched} again.",
            f"The user had to repeat {count(len(self.retyped), 'instruction')}." if self.retyped else "",
            "Its summary is encrypted, so what that kept is not known." if self.is_sealed else "",
        ]
        return " ".join(filter(None, sentences))

    @property
    def evidence(self) -> tuple[str, ...]:
        rules = sorted(self.instructions, key=lambda one: one not in self.retyped)[:SHOWN]
        lines = [f"Instruction{', typed again later' if one in self.retyped else ''}: {excerpt(one)}" for one in rules]
        files = [action.file_name for action in self.files.values()]
        for label, some in (("Names", self.names), ("Found again", list(self.found)), ("Read again", files)):
            if some:
                lines.append(f"{label}: {', '.join(first_few([excerpt(one) for one in some], SHOWN))}")
        return tuple(lines)


def _loss(
    session: Session, compaction: Compaction, end: int, before: list[Message], actions: Sequence[Attempt]
) -> Iterator[Trouble]:
    messages = session.messages
    first_turn = compaction.at + len(list(takewhile(lambda one: not one.is_reply, messages[compaction.at : end])))
    if first_turn == len(messages):  # the log ends here, so what the next request held is not known
        return
    after, later = session.history(first_turn), messages[first_turn:end]
    kept = {message.id for message in after if not message.edited}
    lost = [message for message in before if message.id not in kept]
    left = [text for message in after for text in shown_texts(message)]
    is_sealed = _is_sealed(after)
    names = [] if is_sealed else _dropped_names(lost, left)
    instructions = [] if is_sealed else list(dict.fromkeys(_instructions(lost, left)))
    found = _found_again(set(names), later, first_turn) if names else {}
    files = _read_again(messages, {one.id for one in lost}, actions, compaction.at, end)
    if not (instructions or names or files):
        return
    loss = _Loss(instructions, names, _typed_again(instructions, later), found, files, is_sealed)
    outputs = tuple(sorted({*found.values(), *(action.answer for action in files.values())}))
    fetches = [*files.values(), *(action for action in actions if action.answer in found.values())]
    turns, calls = tuple(sorted({action.reply for action in fetches})), tuple(action.call.id for action in fetches)
    summary = max(compaction.kept or (0,))  # some logs record it just ahead of the compaction
    index = summary if summary == compaction.at - 1 and _is_summary(messages[summary]) else compaction.at
    yield Trouble("lost_in_compaction", index, loss.explanation, loss.evidence, turns, outputs, calls)


def _read_again(
    messages: Sequence[Message], lost: set[str], actions: Sequence[Attempt], start: int, end: int
) -> dict[str, Attempt]:
    """Return the first read after the compaction of each file whose lines it had mostly dropped."""
    dropped: dict[str | None, set[str]] = defaultdict(set)
    files: dict[str, Attempt] = {}
    for action in filter(is_read, actions):
        lines = set(lines_in(action.output))
        if messages[action.answer].id in lost:
            dropped[action.file] |= lines
        elif start <= action.reply < end and action.file and 2 * len(lines & dropped[action.file]) > len(lines):
            files.setdefault(action.file, action)
    return files


def compaction_losses(session: Session, actions: Sequence[Attempt]) -> Iterator[Trouble]:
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
