"""Checks of a strategy on the user's own model, with the store as the cache of its answers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ctxlab.core.backends.llm.sdk import SdkLLM
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.verify.asking import VerifyTrial, able_to_verify
from ctxlab.core.verify.report import Verification
from ctxlab.core.verify.sampling import sample
from ctxlab.workspace.jobs import Job
from ctxlab.workspace.library import Library
from ctxlab.workspace.replays import Replays


class Verifying:
    def __init__(self, library: Library, replays: Replays) -> None:
        self._library = library
        self._replays = replays

    def trial(
        self,
        sessions: Sequence[Session],
        spec: str,
        llm: SdkLLM,
        turns: int,
        max_tokens: int | None,
        pricing: Pricing,
        progress: Progress,
    ) -> VerifyTrial:
        drawn = sample(sessions, parse_spec(spec), pricing, self._replays.services, turns, max_tokens, progress)
        return VerifyTrial(spec, drawn, llm, pricing, self._library.store.cache)

    # The rest runs in the background, on stored sessions and with the LLM of the settings.

    def planned(self, session_ids: Sequence[str], spec: str, turns: int, max_tokens: int | None) -> Job[VerifyTrial]:
        library = self._library
        llm = able_to_verify(library.llm)

        def work(progress: Progress) -> VerifyTrial:
            sessions = [library.session(session_id) for session_id in session_ids]
            return self.trial(sessions, spec, llm, turns, max_tokens, library.settings.pricing, progress)

        key = self._replays.key("verify", session_ids, [spec]), turns, max_tokens
        return library.jobs.submit(key, "Choosing turns", "replay", work)

    def ask(self, trial: VerifyTrial, cap: float) -> Job[Verification]:
        """Starts a run, or joins the one that is under way, so that two tabs do not pay twice."""
        jobs = self._library.jobs
        for earlier in jobs.in_lane("verify"):
            if earlier.finished:
                jobs.forget(earlier)
        return jobs.submit(("ask", trial), "Asking", "verify", partial(trial.run, cap))
