"""The note that stands in for folded messages: quotes in their order, each under its speaker, within a size."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime

from ctxlab.core.strategies.memory.archive import Archive, Quote
from ctxlab.core.strategies.memory.outdated import Outdated
from ctxlab.core.strategies.memory.passages import speaker_of
from ctxlab.core.text.tokens import MESSAGE_TOKENS, piece_tokens

FOLDED = "[Quotes from the earlier messages, oldest first. Each is only its speaker's word.]"
RECALLED = "[More quotes from earlier messages, which may bear on the next one.]"
MISFITS = 30  # filling stops after so many passages were too large for what is left


class Note:
    """Each message has one line. A quote's further lines are indented, so that none can pass for another speaker's."""

    def __init__(self, heading: str, archive: Archive, outdated: Outdated, quoted: Collection[Quote], end: int) -> None:
        self.quotes: set[Quote] = set()
        self._heading, self._archive, self._outdated = heading, archive, outdated
        self._elsewhere, self._end = quoted, end
        self._chosen: dict[int, list[int]] = {}
        self._said: set[str] = set()
        self._lines: dict[int, str] = {}
        self._tokens = MESSAGE_TOKENS + 1 + piece_tokens(heading)

    @property
    def text(self) -> str:
        return self._heading + "".join(line for _, line in sorted(self._lines.items()))

    @property
    def counts(self) -> Mapping[int, int]:
        """How many passages of each message it quotes."""
        return {index: len(numbers) for index, numbers in self._chosen.items()}

    def fill(self, quotes: Iterable[Quote], tokens: int, repeats: bool = False) -> None:
        """Add passages in this order while the note stays within a size. A replaced one brings its replacements.

        What a reply repeats is left out, unless `repeats`. What a person repeats may be a value that holds again.
        """
        misfits = 0
        for quote in quotes:
            if not self._is_missing(quote):
                continue
            if (
                not repeats
                and self._archive.messages[quote.message].is_reply
                and self._outdated.text_of(quote) in self._said
            ):
                continue
            missing = filter(self._is_missing, self._outdated.with_replacements(quote))
            group = [each for each in missing if self._outdated.text_of(each)]
            if group and not self._add(group, tokens) and (misfits := misfits + 1) == MISFITS:
                return

    def _is_missing(self, quote: Quote) -> bool:
        """Whether it is in a folded message, and no note quotes it yet."""
        return quote.message < self._end and quote not in self.quotes and quote not in self._elsewhere

    def _add(self, group: list[Quote], tokens: int) -> bool:
        chosen: dict[int, list[int]] = {}
        for index, number in group:
            chosen[index] = sorted([*chosen.get(index, self._chosen.get(index, ())), number])
        lines = {index: self._line(index, numbers) for index, numbers in chosen.items()}
        more = sum(piece_tokens(line) - piece_tokens(self._lines.get(index, "")) for index, line in lines.items())
        if self._tokens + more > tokens:
            return False
        self._tokens += more
        self._chosen.update(chosen)
        self._lines.update(lines)
        self.quotes.update(group)
        self._said.update(map(self._outdated.text_of, group))
        return True

    def _line(self, index: int, numbers: list[int]) -> str:
        message, passages = self._archive.messages[index], self._archive.passages[index]
        text = message.text
        said = speaker_of(text) if numbers[0] else ""
        for before, number in zip([None, *numbers], numbers, strict=False):
            if before is not None:
                said += text[passages[before].end : passages[number].start] if before == number - 1 else " ... "
            said += self._outdated.text_of(Quote(index, number))
        day = "" if message.time is None else f", {datetime.fromtimestamp(message.time, UTC):%Y-%m-%d}"
        return f"\n{message.role} ({index}{day}): " + "\n  ".join(filter(str.strip, said.splitlines()))
