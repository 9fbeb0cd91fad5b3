"""First cut of the local judge."""

from __future__ import annotations

from collections.abc import Sequence

from ctxlab.core.backends.cache import Cache
from ctxlab.core.backends.embedding import Embedding, SentenceTransformerEmbedding, embed
from ctxlab.core.backends.nli import CONTRADICTION, NLIModel
from ctxlab.core.conflicts.claims import extract_claims, spoken_text
from ctxlab.core.conflicts.report import Claim, ConflictSettings, Findings
from ctxlab.core.conflicts.wording import describe
from ctxlab.core.model import Message
from ctxlab.core.progress import Progress


class LocalScanner:
    def __init__(self, settings: ConflictSettings, cache: Cache, embedding: Embedding | None, floor: float) -> None:
        self._settings, self._floor = settings, floor
        self._embedding = embedding or SentenceTransformerEmbedding(settings.embedding_model, cache)
        self._nli = NLIModel(settings.nli_model, cache)

    def scan(self, messages: Sequence[Message], progress: Progress) -> Findings:
        roles = self._settings.roles
        return self.scan_chunks(
            [c for i, m in enumerate(messages) for c in extract_claims(spoken_text(m, roles), m.role, i, m.id)],
            progress,
        )

    def scan_chunks(self, claims: list[Claim], progress: Progress) -> Findings:
        vectors = embed(self._embedding, [claim.text for claim in claims], progress)
        pairs = []
        for j, b in enumerate(claims):
            near = vectors[:j] @ vectors[j]
            earlier = [i for i in range(j) if near[i] > 0.6 and claims[i].role == b.role]
            earlier = [i for i in earlier if claims[i].source_turn < b.source_turn]
            if earlier:
                pairs.append((claims[max(earlier, key=lambda i: near[i])], b))
        odds = self._nli.predict([(a.text, b.text) for a, b in pairs], progress)[:, CONTRADICTION]
        locale = self._settings.locale
        found = [describe(a, b, float(p), locale) for (a, b), p in zip(pairs, odds, strict=True) if p > 0.95]
        return Findings(claims, found, [], len(pairs))
