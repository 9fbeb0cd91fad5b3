"""Pruning, replays, comparisons, tuning and Verify, with the store's settings, cache and rulings."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import partial

import msgspec

from ctxlab.core.backends.llm.sdk import SdkLLM
from ctxlab.core.billing.copies import billed_once
from ctxlab.core.billing.prices import Pricing
from ctxlab.core.conflicts import Conflict
from ctxlab.core.editor.hand_plan import HandPlan
from ctxlab.core.editor.workbench import Workbench
from ctxlab.core.errors import SpecError
from ctxlab.core.facts import stated_facts, with_replacements
from ctxlab.core.model import Session
from ctxlab.core.progress import Progress
from ctxlab.core.pruning.audit import Audit
from ctxlab.core.pruning.outcome import pruned_session, session_audit, session_context
from ctxlab.core.pruning.strategy import Services, format_spec
from ctxlab.core.pruning.thinking import ThinkingMode, binds_prefix
from ctxlab.core.replay.chats import counted
from ctxlab.core.replay.comparison import Comparison, usual_specs
from ctxlab.core.replay.corpus import Runner
from ctxlab.core.replay.fact_history import FactHistory, fact_history
from ctxlab.core.replay.questions import Question, assign
from ctxlab.core.replay.results import pool
from ctxlab.core.replay.routes import replay_on_route
from ctxlab.core.replay.run import Inputs, Replayer
from ctxlab.core.replay.timeline import Timeline
from ctxlab.core.replay.tuning import Goal, Tuning, tune
from ctxlab.core.replay.verdict import evidence, what_it_keeps
from ctxlab.core.strategies.distill.originals import Originals
from ctxlab.core.strategies.spec import parse_spec
from ctxlab.core.strategies.summarize import Summarize
from ctxlab.core.verify.asking import VerifyTrial, able_to_verify
from ctxlab.core.verify.report import Verification
from ctxlab.core.verify.sampling import question_sample, sample
from ctxlab.workspace.analyses import Analyses
from ctxlab.workspace.jobs import Job, Lane
from ctxlab.workspace.library import Library
from ctxlab.workspace.recipes import RouteChoice, typical
from ctxlab.workspace.saved import SavedWork

SESSIONS_LOOKED_AT = 8  # to choose the strategies that a page opens on; loading more would hold it up


class Replays:
    def __init__(self, library: Library, analyses: Analyses) -> None:
        self._library = library
        self._analyses = analyses
        self._saved = SavedWork(library.store)

    def services(self, session: Session) -> Services:
        library = self._library
        return Services(
            cache=library.store.cache,
            llm=library.llm,
            judge=library.llm if library.settings.llm_judges else None,
            dismissed=self._analyses.ruled(session.id, "dismissed"),
            confirmed=self._analyses.ruled(session.id, "confirmed"),
            conflict_settings=library.settings.conflicts,
        )

    def runner(
        self,
        pricing: Pricing | None = None,
        jobs: int = 1,
        dask: str | None = None,
        questions: Mapping[str, Sequence[Question]] | None = None,
    ) -> Runner:
        """`questions` go by session id."""
        return Runner(pricing or self._library.settings.pricing, self.services, jobs, dask, questions or {})

    def questions(self, session_ids: Sequence[str]) -> dict[str, list[Question]]:
        """The stored questions of those sessions that have any."""
        return {id: found for id in session_ids if (found := self._saved.questions(id))}

    def add_questions(self, session_ids: Sequence[str], questions: Sequence[Question]) -> int:
        """Store each question with the sessions that hold what it needs. Returns how many fit none."""
        found, left_out = assign(questions, self._load(session_ids))
        for session_id, own in found.items():
            self._saved.add_questions(session_id, own)
        return len(left_out)

    def usual_specs(self, session_ids: Sequence[str]) -> tuple[str, ...]:
        return usual_specs(self._load(session_ids[:SESSIONS_LOOKED_AT]))

    def prune(
        self, session: Session, spec: str, pins: Collection[str] = (), thinking: ThinkingMode = "auto"
    ) -> tuple[Session, Audit]:
        """The context for the turn after the session's last message."""
        binds = binds_prefix(session.provider, session.model, thinking)
        context = session_context(session, parse_spec(spec), self.services(session), pins, binds)
        context.advance(session.history())
        Originals().keep(context.originals)
        return pruned_session(session, context), session_audit(session, context)

    def choice(
        self, spec: str, session: Session, plan: HandPlan | None = None, model: str | None = None
    ) -> RouteChoice:
        """The spec with all that a replay here takes from the store, for the code that ships it."""
        plan, settings = plan or HandPlan(), self._library.settings
        return RouteChoice(
            spec,
            session,
            by_hand=any(set(choice.actions) != {"pin"} for choice in plan.choices.values()),
            model=model or settings.pricing.model,
            thinking=plan.thinking,
            pins=plan.pins,
            dismissed=self._analyses.ruled(session.id, "dismissed"),
            llm=settings.llm,
        )

    def largest(self, comparison: Comparison) -> Session:
        """The largest stored session on the route that most of the comparison's sessions need, or an empty one."""
        store = self._library.store
        formats = {info.id: info.format for info in store.infos(comparison.largest_first)}
        held = [id for id in comparison.largest_first if id in formats]
        return self._library.session(held[typical([formats[id] for id in held])]) if held else Session("", ())

    def checked(self, spec: str) -> str:
        """A spec from a page or its URL, in its standard form. A link must not be able to choose a provider."""
        chain = parse_spec(spec)
        for strategy in chain:
            if isinstance(strategy, Summarize) and strategy.llm not in (None, self._library.settings.llm):
                raise SpecError("In the dashboard, summarize uses the LLM chosen in Settings. Leave out llm=.")
            if isinstance(strategy, Summarize) and self._library.settings.llm is None:
                raise SpecError("summarize needs an LLM. Choose one in Settings.")
            if getattr(strategy, "folder", None) is not None:
                raise SpecError("The dashboard keeps no cut text. Leave out folder= here, and add it where you prune.")
        return format_spec(chain)

    def calls_llm(self, spec: str) -> bool:
        return any(isinstance(strategy, Summarize) for strategy in parse_spec(spec))

    def lane(self, specs: Sequence[str]) -> Lane:
        """Work that may wait for a provider has its own lane."""
        needs_model = any(strategy.needs_model for spec in specs for strategy in parse_spec(spec))
        judged = needs_model and self._library.settings.llm_judges
        return "llm" if judged or any(map(self.calls_llm, specs)) else "replay"

    # The rest runs in the background, on stored sessions.

    def timeline(self, session: Session, spec: str) -> Job[Timeline]:
        """The replay of a spec, with the pins of the session's plan."""

        def work(progress: Progress) -> Timeline:
            replayer = Replayer(session, self._library.settings.pricing)
            return Timeline(session, replayer.run(parse_spec(spec), self.services(session), pins, progress, net=False))

        pins = (self._saved.draft(session.id) or HandPlan()).pins
        key = self.key("timeline", [session.id], [spec]), pins
        return self._library.jobs.submit(key, "Replaying", self.lane([spec]), work)

    def fact_history(self, timeline: Timeline, conflicts: Sequence[Conflict]) -> Job[FactHistory]:
        def work(progress: Progress) -> FactHistory:
            facts = counted(with_replacements(stated_facts(timeline.session.messages), conflicts)).facts
            return fact_history(timeline, facts, progress)

        return self._library.jobs.submit(("facts", timeline, tuple(conflicts)), "Following facts", "replay", work)

    def workbench(self, session: Session, plan: HandPlan, owner: str) -> Job[Workbench]:
        """A workbench holds one user's choices, so each `owner` (a browser tab) has its own."""

        def work(progress: Progress) -> Workbench:
            return Workbench(session, plan, self._library.settings.pricing, self.services(session), progress)

        key = self.key("workbench", [session.id], [plan.spec]), plan.pins, plan.thinking, owner
        return self._library.jobs.submit(key, "Planning", self.lane([plan.spec]), work)

    def route_figures(self, choice: RouteChoice, session_ids: Sequence[str], sees: Inputs | None) -> Job[str]:
        def work(progress: Progress) -> str:
            return self.on_route(choice, self._load(session_ids), sees, self._library.settings.pricing, progress)

        key = self.key("route", session_ids, [choice.spec]), sees, choice.thinking, frozenset(choice.pins)
        return self._library.jobs.submit(key, "Replaying this route", self.lane([choice.spec]), work)

    def on_route(
        self,
        choice: RouteChoice,
        sessions: Sequence[Session],
        sees: Inputs | None,
        pricing: Pricing,
        progress: Progress,
    ) -> str:
        """What a route comes to, in words.

        Args:
            choice: The strategy, with its pins and its rule for thinking.
            sessions: The sessions to replay.
            sees: What the route's code is given. None stands for the plug-in, which compacts and takes no spec.
            pricing: The prices.
            progress: Is told how far the replays are.
        """
        if sees is None:
            _, audit = self.prune(choice.session, f"compact:target={choice.plugin_target}")
            share = audit.tokens_after / max(1, audit.tokens_before)
            which = "this session" if len(sessions) == 1 else "the largest of these sessions"
            return f"Compacting {which} now would leave {share:.0%} of it. No saving is forecast for the plug-in."
        summaries = [
            replay_on_route(
                session,
                parse_spec(choice.spec),
                sees,
                pricing=pricing,
                services=self.services(session),
                thinking=choice.thinking,
                pins=choice.pins if sees == "request" else (),
                progress=progress,
            )
            for session in billed_once(sessions)
            if session.turns
        ]
        return f"On this route it {evidence(summaries)}. {what_it_keeps(pool(choice.spec, summaries))}"

    def comparison(self, session_ids: Sequence[str], specs: Sequence[str]) -> Job[Comparison]:
        def work(progress: Progress) -> Comparison:
            return runner.compare(self._load(session_ids), specs, progress)

        runner, key = self._runner_and_key("compare", session_ids, specs)
        return self._library.jobs.submit(key, "Replaying", self.lane(specs), work)

    def tuning(self, session_ids: Sequence[str], goal: Goal) -> Job[Tuning]:
        def work(progress: Progress) -> Tuning:
            return tune(self._load(session_ids), goal, runner, progress)

        runner, key = self._runner_and_key("tune", session_ids, [])
        return self._library.jobs.submit((key, goal), "Tuning", "replay", work)

    def _runner_and_key(self, kind: str, session_ids: Sequence[str], specs: Sequence[str]) -> tuple[Runner, Hashable]:
        questions = self.questions(session_ids)
        return self.runner(questions=questions), (self.key(kind, session_ids, specs), msgspec.json.encode(questions))

    def _load(self, session_ids: Sequence[str]) -> list[Session]:
        return [self._library.session(session_id) for session_id in session_ids]

    def key(self, kind: str, session_ids: Sequence[str], specs: Sequence[str]) -> Hashable:
        """Everything that a result depends on."""
        library = self._library
        counts_facts = kind in ("compare", "tune", "route")
        needs_rulings = counts_facts or any(strategy.needs_model for spec in specs for strategy in parse_spec(spec))
        states = [
            (id, library.store.info(id).digest, *(self._analyses.rulings(id).items() if needs_rulings else ()))
            for id in session_ids
        ]
        return kind, tuple(states), tuple(specs), msgspec.json.encode(library.settings), library.llm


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
        questions: Mapping[str, Sequence[Question]] | None = None,
    ) -> VerifyTrial:
        """With `questions`, which go by session id, those are asked in place of recorded turns."""
        replayed = sessions, parse_spec(spec), pricing, self._replays.services, turns, max_tokens, progress
        drawn = question_sample(questions, *replayed) if questions else sample(*replayed)
        return VerifyTrial(spec, drawn, llm, pricing, self._library.store.cache)

    # The rest runs in the background, on stored sessions and with the LLM of the settings.

    def planned(
        self, session_ids: Sequence[str], spec: str, turns: int, max_tokens: int | None, own: bool
    ) -> Job[VerifyTrial]:
        """With `own`, the sessions' stored questions are asked."""
        library, questions = self._library, self._replays.questions(session_ids) if own else {}
        llm = able_to_verify(library.llm)

        def work(progress: Progress) -> VerifyTrial:
            sessions = [library.session(session_id) for session_id in session_ids]
            return self.trial(sessions, spec, llm, turns, max_tokens, library.settings.pricing, progress, questions)

        key = self._replays.key("verify", session_ids, [spec]), turns, max_tokens, msgspec.json.encode(questions)
        return library.jobs.submit(key, "Choosing turns", self._replays.lane([spec]), work)

    def ask(self, trial: VerifyTrial, cap: float) -> Job[Verification]:
        """Starts a run, or joins the one that is under way, so that two tabs do not pay twice."""
        jobs = self._library.jobs
        for earlier in jobs.in_lane("verify"):
            if earlier.finished:
                jobs.forget(earlier)
        return jobs.submit(("ask", trial), "Asking", "verify", partial(trial.run, cap))
