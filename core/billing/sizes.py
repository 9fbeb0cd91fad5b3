"""Works out how many tokens each message really took, from how the recorded prompt grew between turns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from ctxlab.core.model import Message, Session, Thinking, Usage
from ctxlab.core.text.tokens import message_tokens, thinking_tokens, tools_tokens
from ctxlab.core.turns import steps

# Scales are real tokens for each estimated one. Logs run from 1.0 (GPT-5) to 1.9 (Claude Opus 4.7).
SCALE_RANGE = (0.5, 3.2)  # 8 and 1.25 characters a token: runs of one sign, and base64
USUAL_SCALE = 1.4
LARGE = 250  # estimated tokens; next to a message this large, an unlogged reminder hardly matters
SURPLUS = 1.5  # where small messages seem to take this much more than expected, something unlogged came with them
LEAST_OUTPUT = 0.6  # an output count below this share of the estimate was logged as the stream began
SOME_THINKING = 100  # tokens; less is lost in the error of an estimate


class Calibration(Struct, frozen=True):
    """The session's usual size of an estimated token, and the system prompt and tools that its log omits."""

    scale: float = 1.0
    overhead: int = 0
    error: float | None = None  # the median relative error of a prompt foretold from the last; None without usage

    def tokens(self, estimate: int) -> int:
        """About how large a prompt of this session is, given the estimate of its messages."""
        return self.overhead + round(self.scale * estimate)


class _Growth(NamedTuple):
    """The tokens and messages added between two recorded prompts."""

    turn: int  # the later prompt's turn, from 0
    tokens: int
    added: list[Message]


def recorded_usage(reply: Message) -> Usage | None:
    return reply.usage if reply.usage is not None and reply.usage.prompt > 0 else None


def estimates(message: Message) -> tuple[int, int]:
    """Return the estimated tokens of a message's visible content, and of its thinking."""
    thinking = sum([thinking_tokens(part) for part in message.parts if type(part) is Thinking])
    return message_tokens(message) - thinking, thinking


def _thinks(message: Message) -> bool:
    return any(type(part) is Thinking for part in message.parts)


class Sizes:
    """A session's calibrated token counts. What a prompt holds beyond its messages is overhead, which cannot be cut."""

    def __init__(self, session: Session, use_usage: bool = True) -> None:
        self.steps = list(steps(session))
        self.thinking_dropped: dict[int, list[str]] = {}  # by turn: the replies whose thinking the provider let go
        self._usages = [recorded_usage(session.messages[step.reply]) if use_usage else None for step in self.steps]
        self._estimates = {message.id: estimates(message) for message in session.messages}
        self._shown: dict[str, float] = {}
        self._thinking = {id: thinking for id, (_, thinking) in self._estimates.items()}
        self._dropped_at: dict[str, int] = {}
        growths = list(self._growths())
        self._carries_thinking = self._is_thinking_carried(growths)
        self.scale = self._fit_scale(growths)
        errors = self._share_growth(growths)
        self.logged = list(self._logged())  # the tokens of each turn's logged messages
        self.prompts = self._prompts(tools_tokens(session.tools))
        recorded = any(self._usages)
        overhead = max(0, self.prompts[0] - self.logged[0]) if recorded else 0
        self.calibration = Calibration(self.scale, overhead, median(errors or [0.0]) if recorded else None)

    def split(self, message: Message, turn: int) -> tuple[int, int]:
        """Return a message's visible and thinking tokens at a turn. The message may be edited or new."""
        recorded = self._estimates.get(message.id)
        if recorded is None:
            return round(self.scale * message_tokens(message)), 0
        shown = self._shown.get(message.id, self.scale * recorded[0])
        thinking = self._thinking[message.id] if turn < self._dropped_at.get(message.id, turn + 1) else 0
        if not message.edited:
            return round(shown), thinking
        left = estimates(message)[0]
        # What stands in for a cut is ordinary text, however dense the output was.
        density = shown / recorded[0] if 2 * left > recorded[0] else min(shown / recorded[0], self.scale)
        return round(density * left), thinking if _thinks(message) else 0

    def of(self, message: Message, turn: int) -> int:
        return sum(self.split(message, turn))

    def by_message(self) -> dict[str, int]:
        """Return the size, by id, of each message that was sent, as it was first sent."""
        sent = ((turn, message) for turn, step in enumerate(self.steps) for message in step.added)
        return {message.id: self.of(message, turn) for turn, message in reversed(list(sent))}

    def _growths(self) -> Iterator[_Growth]:
        last: Usage | None = None
        added: list[Message] = []
        for turn, (step, usage) in enumerate(zip(self.steps, self._usages, strict=True)):
            last = None if step.restart else last
            added += step.added
            if usage is not None:
                if last is not None:
                    yield _Growth(turn, usage.prompt - last.prompt, added)
                last, added = usage, []

    def _output(self, message: Message) -> int | None:
        """A reply's recorded output, where it is believable."""
        if not message.is_reply or message.usage is None:
            return None
        return message.usage.output if message.usage.output >= LEAST_OUTPUT * sum(self._estimates[message.id]) else None

    def _thought(self, reply: Message, scale: float) -> int:
        """Return how much of a reply's recorded output was thinking."""
        assert reply.usage is not None
        shown = self._estimates[reply.id][0]
        if reply.usage.thinking:
            return min(reply.usage.thinking, reply.usage.output)
        if _thinks(reply) or reply.usage.output > SCALE_RANGE[1] * shown + SOME_THINKING:
            return max(0, round(reply.usage.output - scale * shown))
        return 0

    def _is_thinking_carried(self, growths: Sequence[_Growth]) -> bool:
        """Some APIs bill thinking once, and others put it in the next prompts too."""
        votes = 0
        for _, tokens, added in growths:
            if self._output(added[0]) is not None and (thought := self._thought(added[0], USUAL_SCALE)) > SOME_THINKING:
                shown = USUAL_SCALE * sum(self._estimates[message.id][0] for message in added)
                if thought > shown / 2:
                    votes += 1 if tokens - shown > thought / 2 else -1
        return votes >= 0

    def _known(self, message: Message, scale: float) -> int | None:
        """Return the tokens that a reply adds to the next prompt, according to its own usage."""
        output = self._output(message)
        return output if output is None or self._carries_thinking else output - self._thought(message, scale)

    def _unexplained(self, growth: _Growth, scale: float) -> tuple[int, list[Message]]:
        """The tokens that thinking and replies' own usage do not explain, and the messages that must share them."""
        tokens, sharing = growth.tokens, []
        for message in growth.added:
            if (known := self._known(message, scale)) is not None:
                tokens -= known
            else:
                tokens -= self._thinking[message.id]
                sharing.append(message)
        return tokens, sharing

    def _fit_scale(self, growths: Sequence[_Growth]) -> float:
        """Return the median of real tokens per estimated token: retries, images and reminders are outliers."""
        points = []
        for growth in growths:
            tokens, sharing = self._unexplained(growth, USUAL_SCALE)
            estimate = sum(self._estimates[message.id][0] for message in sharing)
            if estimate and SCALE_RANGE[0] <= tokens / estimate <= SCALE_RANGE[1]:
                points.append((estimate, tokens / estimate))
        scales = [scale for estimate, scale in points if estimate >= LARGE] or [scale for _, scale in points]
        return median(scales or [1.0])

    def _share_growth(self, growths: Sequence[_Growth]) -> list[float]:
        """Share each growth among its messages. Return the relative errors that the scale alone would have made."""
        errors = []
        thinkers: list[str] = []  # the replies whose thinking is still in the prompt
        restarts = [turn for turn, step in enumerate(self.steps) if step.restart][::-1]
        for growth in growths:
            while restarts and restarts[-1] <= growth.turn:
                restarts.pop()
                thinkers = []
            for message in growth.added:
                if (known := self._known(message, self.scale)) is not None:
                    self._thinking[message.id] = self._thought(message, self.scale) if self._carries_thinking else 0
                    self._shown[message.id] = known - self._thinking[message.id]
                if self._thinking[message.id]:
                    thinkers.append(message.id)
            tokens, sharing = self._unexplained(growth, self.scale)
            estimate = sum(self._estimates[message.id][0] for message in sharing)
            new_request = any(message.role == "user" for message in growth.added)
            if new_request and tokens < self.scale * estimate - SOME_THINKING:
                thought = sum(self._thinking[id] for id in thinkers)
                if thought / 2 < self.scale * estimate - tokens and tokens < SCALE_RANGE[0] * estimate:
                    self.thinking_dropped[growth.turn] = thinkers
                    self._dropped_at.update(dict.fromkeys(thinkers, growth.turn))
                    tokens, thinkers = tokens + thought, []
            usage = self._usages[growth.turn]
            errors.append(abs(tokens - self.scale * estimate) / usage.prompt if usage else 0.0)
            most = (SCALE_RANGE[1] if estimate >= LARGE else SURPLUS * self.scale) * estimate
            least = SCALE_RANGE[0] * estimate if new_request else 0  # an app may cut output before it sends it
            if least < tokens <= most:
                self._shown.update({m.id: self._estimates[m.id][0] * tokens / estimate for m in sharing})
        return errors

    def _logged(self) -> Iterator[int]:
        total, live = 0, set[str]()
        for turn, step in enumerate(self.steps):
            if step.restart:
                total, live = 0, set()
            total -= sum(self._thinking[id] for id in self.thinking_dropped.get(turn, ()) if id in live)
            total += sum([self.of(message, turn) for message in step.added])
            live.update([message.id for message in step.added])
            yield total

    def _prompts(self, tools: int) -> list[int]:
        """Return each prompt's size. A turn without usage takes the nearest recorded overhead, or its tools' size."""
        known = [usage.prompt - logged for usage, logged in zip(self._usages, self.logged, strict=True) if usage]
        overhead = max(0, known[0]) if known else tools
        prompts = []
        for usage, logged in zip(self._usages, self.logged, strict=True):
            overhead = overhead if usage is None else usage.prompt - logged
            prompts.append(logged + max(0, overhead) if usage is None else usage.prompt)
        return prompts
