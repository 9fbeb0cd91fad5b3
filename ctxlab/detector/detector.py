"""The wrapper that an app puts around its client."""

from __future__ import annotations

import asyncio
import inspect
import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from ctxlab.core.backends.embedding import ENGLISH_EMBEDDING
from ctxlab.core.drift import explain_change
from ctxlab.core.drift.fingerprint import DEFAULT_THRESHOLD
from ctxlab.core.errors import SpecError
from ctxlab.detector.files import DetectorFiles
from ctxlab.detector.recorder import Recorder
from ctxlab.detector.scores import DecayReport, DecayScorer, explain_through, prompt_function
from ctxlab.detector.state import after_check
from ctxlab.live.calls import Capture
from ctxlab.live.clients import WrappedClient
from ctxlab.live.pruning import LivePruner

if TYPE_CHECKING:
    from ctxlab.core.pruning.audit import Audit
    from ctxlab.pruner import Pruner


class ContextDecayDetector(WrappedClient):
    """Use it in place of an Anthropic, OpenAI or google-genai client, sync or async.

    Calls return the SDK's own objects and raise its own errors. Each is recorded in the `.decay` file at `persist`
    and, unless `journal` is false, in the journal beside it, which holds the conversation's text.

    Args:
        client: The SDK client to wrap.
        persist: The `.decay` file.
        threshold: A score under it is triggered.
        explain: Whether a check explains a triggered score.
        embedding_model: A sentence-transformers model, by name or folder.
        explainer_model: The provider's model that explains a score.
        anchors: Named texts that count as on topic, beside the opening.
        on_drift: Called with a report, on a background thread, when a lasting departure begins.
        prune: A spec or a `Pruner` to apply to each request.
        journal: Whether to keep the journal.
    """

    def __init__(
        self,
        client: Any,
        persist: str | os.PathLike[str] = "./context.decay",
        threshold: float = DEFAULT_THRESHOLD,
        explain: bool = True,
        embedding_model: str = ENGLISH_EMBEDDING,
        explainer_model: str | None = None,
        *,
        anchors: Mapping[str, str] | None = None,
        on_drift: Callable[[DecayReport], object] | None = None,
        prune: str | Pruner | None = None,
        journal: bool = True,
    ) -> None:
        if on_drift is not None and (not callable(on_drift) or inspect.iscoroutinefunction(on_drift)):
            raise SpecError("on_drift must be a plain function of one report: it is called on a background thread.")
        named = _valid_anchors({} if anchors is None else anchors)
        self._pruner = None if prune is None else LivePruner(prune)
        self._recorder = Recorder(DetectorFiles(persist, journal), DecayScorer(embedding_model, threshold), on_drift)
        self._recorder.anchors = named
        self._explain, self._explainer_model = explain, explainer_model
        super().__init__(client, Capture(self._recorder.record, self._pruner))

    @property
    def is_fingerprinted(self) -> bool:
        return self._recorder.files.current().context_frozen

    @property
    def session(self) -> int:
        """How many detectors had opened the file, with this one."""
        return self._recorder.files.session

    @property
    def turn(self) -> int:
        """The calls recorded in the file, by all its sessions."""
        return self._recorder.files.current().total_turns

    @property
    def anchors(self) -> dict[str, str]:
        return dict(self._recorder.anchors)

    @property
    def last_audit(self) -> Audit | None:
        """What `prune` did to the latest request; None if it was sent whole."""
        return self._pruner.last_audit if self._pruner else None

    def add_anchor(self, name: str, text: str) -> None:
        """Count replies that are close to `text` as on topic from now on."""
        self._recorder.anchors = self._recorder.anchors | _valid_anchors({name: text})

    def flush(self) -> None:
        """Wait for the embedding and the `on_drift` calls that are due. `decaycheck` and exit do so too."""
        self._recorder.worker.wait()

    def decaycheck(self, explain: bool | None = None) -> DecayReport:
        """Score the latest reply, then move the checkpoint to it. Raises `ModelUnavailableError` without a model."""
        return self._check(explain, None)

    async def adecaycheck(self, explain: bool | None = None) -> DecayReport:
        """`decaycheck` that leaves the event loop free, and can explain through an async client."""
        return await asyncio.to_thread(self._check, explain, asyncio.get_running_loop())

    def reset(self, *, journal: bool = False) -> None:
        """Delete the `.decay` file and begin a new fingerprint. The journal stays unless `journal` is true."""
        self.flush()
        self._recorder.files.reset(journal)

    def _check(self, explain: bool | None, loop: asyncio.AbstractEventLoop | None) -> DecayReport:
        recorder, explainer = self._recorder, None
        if self._explain if explain is None else explain:
            ask = prompt_function(self._target, self._explainer_model, loop)
            explainer = explain_through(ask) if ask else explain_change
        self.flush()
        state = recorder.files.current()
        report = recorder.checker.report(state, recorder.anchors, explainer)
        report.session_count = max(report.session_count, self.session)
        if state.context_frozen:
            vectors = recorder.checker.vectors(state)
            recorder.files.update(partial(after_check, checked=state, vectors=vectors))
        return report


def _valid_anchors(anchors: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(anchors, Mapping) or not all(
        isinstance(text, str) and text.strip() for item in anchors.items() for text in item
    ):
        raise SpecError('Each anchor needs a name and a text, as in {"billing": "Invoices, refunds and prices."}.')
    return dict(anchors)
