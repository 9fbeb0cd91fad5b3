"""Which of an archive's passages have been replaced by later ones, and what is left of those that surely have."""

from __future__ import annotations

from collections.abc import Iterable

from ctxlab.core.conflicts import Claim, Conflict
from ctxlab.core.conflicts.edits import text_without
from ctxlab.core.strategies.memory.archive import Archive, Quote
from ctxlab.core.text.english import search_terms


class Outdated:
    def __init__(self, archive: Archive, conflicts: Iterable[Conflict] = ()) -> None:
        self._archive = archive
        self._successors: dict[Quote, list[Quote]] = {}
        self._claims: dict[Quote, list[Claim]] = {}  # those that are surely outdated
        self._echoes: set[Quote] = set()  # of those claims
        for conflict in conflicts:
            old, new = conflict.outdated, conflict.current
            quote, echoes = archive.quote_at(old.source_turn, old.start), self._echoes_of(old, new)
            for each in (quote, *echoes):
                self._successors.setdefault(each, []).append(archive.quote_at(new.source_turn, new.start))
            if conflict.sure:
                self._claims.setdefault(quote, []).append(old)
                self._echoes.update(echoes)

    @property
    def messages(self) -> set[int]:
        """The messages that have something surely outdated."""
        return {quote.message for quote in (*self._claims, *self._echoes)}

    def _echoes_of(self, old: Claim, new: Claim) -> list[Quote]:
        """Return the passages of the next reply that repeat the old value."""
        reply = old.source_turn + 1
        changed = search_terms(old.text) - search_terms(new.text)
        values = {term for term in changed if not term.isalpha()} or changed
        if not values or reply >= new.source_turn or not self._archive.messages[reply].is_reply:
            return []
        return [Quote(reply, n) for n, passage in enumerate(self._archive.passages[reply]) if values <= passage.terms]

    def with_replacements(self, quote: Quote) -> list[Quote]:
        """Return a passage and all that replaced it, in turn. An old value is never quoted without the new one."""
        group = [quote]
        for each in group:
            later = self._successors.get(each) or self._archive.updates.get(each, [])
            group += [successor for successor in later if successor not in group]
        return group

    def text_of(self, quote: Quote) -> str:
        """Return a passage without its surely outdated clauses, which may leave nothing."""
        if quote in self._echoes:
            return ""
        passage = self._archive.passages[quote.message][quote.passage]
        text = self._archive.messages[quote.message].text[passage.start : passage.end]
        return text_without(text, self._claims[quote], passage.start).strip() if quote in self._claims else text
