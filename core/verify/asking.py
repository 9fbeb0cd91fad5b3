"""Says what a sample would cost to ask, and asks it within a cap. A call in an answer is read, and never run."""

from __future__ import annotations

import json
from typing import NamedTuple

import msgspec

from ctxlab.core.backends.cache import Cache
from ctxlab.core.backends.llm import LLM, llm_name
from ctxlab.core.backends.llm.sdk import MAX_TOKENS, SdkLLM, Step
from ctxlab.core.billing.prices import Pricing, tariff
from ctxlab.core.billing.sizes import USUAL_SCALE
from ctxlab.core.errors import ModelUnavailableError, SpecError
from ctxlab.core.model import Message, Text, Usage
from ctxlab.core.progress import Progress
from ctxlab.core.text.keys import text_key
from ctxlab.core.text.wording import count, dollars
from ctxlab.core.verify.marks import Marker
from ctxlab.core.verify.report import AnswerPair, ModelAnswer, Verification, differences
from ctxlab.core.verify.requests import VerifyRequest, request, toolbox
from ctxlab.core.verify.sampling import Probe, Sample

USUAL_OUTPUT = 400  # tokens
WORST_SCALE = 2.5  # real tokens for each estimated one, in dense text
FAILURES_IN_A_ROW = 3  # of turns, after which the provider is taken to be down
RESUME = "Run it again to go on from there."


class _Question(NamedTuple):
    request: VerifyRequest
    key: str


def able_to_verify(llm: LLM | None) -> SdkLLM:
    if not isinstance(llm, SdkLLM):
        raise SpecError("verify needs an LLM that takes a history and tools: anthropic, openai or ollama.")
    return llm


class VerifyTrial:
    """Making one sends nothing."""

    def __init__(self, spec: str, sample: Sample, llm: SdkLLM, pricing: Pricing, cache: Cache) -> None:
        if not sample.probes:
            why = "Every turn has more tokens than the limit" if sample.too_long else "No reply follows a message"
            raise SpecError(f"{why}, so there is nothing to ask.")
        if not sample.changed and spec != "none":
            raise SpecError(f"Nothing to test: {spec} changes no word of any request in these sessions.")
        self._spec, self._sample, self._llm, self._cache = spec, sample, llm, cache
        self._namespace = f"verify 2 {llm_name(llm)}"
        self._tariff = tariff(llm.model, pricing)
        self._tools = {probe.session.id: toolbox(probe.session) for probe in sample.probes}
        self._questions = list(map(self._both, sample.probes))
        self._answers: dict[str, Step] = {}  # by key; a cache on a full disk would lose what was paid for
        self._pairs: dict[int, AnswerPair] = {}  # by place in the sample
        self.notes = (*([str(self._tariff.guess)] if self._tariff.guess else []), *self._notes())

    def statement(self, cap: float) -> str:
        """What the user agrees to. It is empty if every answer is cached."""
        if not (new := self._unanswered([question for both in self._questions for question in both])):
            return ""
        tokens = round(USUAL_SCALE * sum(question.request.tokens for question in new))
        usd, cached = self._estimate(new, USUAL_SCALE, USUAL_OUTPUT), 2 * len(self._questions) - len(new)
        return (
            f"This sends {count(len(new), 'request')} with about {tokens:,} tokens of your transcripts, secrets and "
            f"all, to {self._llm.model} through {self._llm.destination}. It should cost about {dollars(usd)}, and "
            f"stops before {dollars(cap)}." + (f" Cached already: {count(cached, 'answer')}." if cached else "")
        )

    def so_far(self) -> Verification:
        """What the cached answers say. It sends nothing."""
        return self._summed(0.0, [])

    def run(self, cap: float, progress: Progress) -> Verification:
        spent, failures, problems = 0.0, 0, []
        for done, (probe, both) in enumerate(zip(self._sample.probes, self._questions, strict=True)):
            progress("Asking", done, len(self._questions))
            if not (new := self._unanswered(both)):
                continue
            # It stops here, since passing over only the dear turns would leave a sample of short ones.
            if spent + self._estimate(new, WORST_SCALE, MAX_TOKENS) > cap:
                problems.append(f"Stopped, since the next turn could pass the cap of {dollars(cap)}. {RESUME}")
                break
            try:
                for question in new:
                    spent += self._ask(question)
                failures = failures + 1 if all(self._answers[question.key].flaw for question in both) else 0
            except ModelUnavailableError as error:
                problems.append(f"{_where(probe)}: {error}")
                failures += 1
            if failures == FAILURES_IN_A_ROW:
                problems.append(f"Stopped after {failures} failures in a row. {RESUME}")
                break
        return self._summed(spent, problems)

    def _summed(self, spent: float, problems: list[str]) -> Verification:
        pairs, population, notes = [], self._sample.population, list(self.notes)
        self._unanswered([question for both in self._questions for question in both])  # which reads the cache
        for place, (probe, both) in enumerate(zip(self._sample.probes, self._questions, strict=True)):
            if all(question.key in self._answers for question in both):
                steps = [self._answers[question.key] for question in both]
                if flaw := steps[0].flaw or steps[1].flaw:
                    problems.append(f"{_where(probe)} is left out: {flaw}. Another run asks again.")
                else:
                    self._pairs[place] = self._pairs.get(place) or _pair(probe, steps)
                    pairs.append(self._pairs[place])
        if pairs and len({bool(pair.misses) for pair in pairs}) < len(population):
            notes.append(f"Only turns {'with' if pairs[0].misses else 'without'} a miss were answered.")
        found = tuple(pairs), differences(pairs, population), spent, tuple(problems), tuple(notes)
        return Verification(self._spec, self._llm.model, len(self._questions), *found)

    def _both(self, probe: Probe) -> list[_Question]:
        """The same request is asked twice where nothing was cut, which shows how much the model varies by itself."""
        tools, wire = self._tools[probe.session.id], self._llm.wire
        requests = {"whole": request(probe.whole, tools, wire), "pruned": request(probe.pruned, tools, wire)}
        return [_Question(each, text_key(name, json.dumps(each.body))) for name, each in requests.items()]

    def _notes(self) -> list[str]:
        sample, notes = self._sample, []
        total, missing = sum(sample.population.values()), sample.population.get(True, 0)
        if sample.changed:
            noun = "question" if sample.probes[0].question else "pruned turn"
            notes.append(f"The figures stand for {count(total, noun)}, {missing:,} with a miss.")
        else:
            notes.append(f"{self._spec} changed no request, so any difference is the model's own variation.")
        if sample.too_long:
            notes.append(f"Passed over as too long: {count(sample.too_long, 'turn')}.")
        if derived := sum(tools.derived for tools in self._tools.values()):
            notes.append(
                f"Tool definitions were derived from the calls in {count(derived, 'session')} that lacked them."
            )
        return notes

    def _unanswered(self, questions: list[_Question]) -> list[_Question]:
        cached = self._cache.get_many(self._namespace, [q.key for q in questions if q.key not in self._answers])
        self._answers.update({key: msgspec.convert(json.loads(value), Step) for key, value in cached.items()})
        return [each for each in questions if each.key not in self._answers or self._answers[each.key].flaw]

    def _estimate(self, questions: list[_Question], scale: float, output: int) -> float:
        return sum(self._usd(Usage(round(scale * question.request.tokens), output)) for question in questions)

    def _usd(self, usage: Usage) -> float:
        return self._tariff.input_usd(usage) + self._tariff.output_usd(usage)

    def _ask(self, question: _Question) -> float:
        """Caches the answer, and returns what it cost."""
        step = self._answers[question.key] = self._llm.next_step(question.request.body)
        if not step.flaw:
            self._cache.put_many(self._namespace, {question.key: json.dumps(msgspec.to_builtins(step)).encode()})
        return self._usd(step.usage) if step.usage else self._estimate([question], USUAL_SCALE, USUAL_OUTPUT)


def _where(probe: Probe) -> str:
    return f"“{probe.question}”" if probe.question else f"Turn {probe.turn} of “{probe.session.title}”"


def _pair(probe: Probe, steps: list[Step]) -> AnswerPair:
    mark, replies = Marker(probe), [Message("", "assistant", (Text(s.text), *s.calls), "model") for s in steps]
    whole, pruned = (ModelAnswer(_written(reply), mark(reply)) for reply in replies)
    session, recorded = probe.session, _written(probe.recorded)
    return AnswerPair(session.id, session.title, probe.turn, probe.misses, recorded, whole, pruned, probe.question)


def _written(reply: Message) -> str:
    return "\n".join([reply.text.strip(), *(f"{call.name}({call.arguments})" for call in reply.calls)]).strip()
