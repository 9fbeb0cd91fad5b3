"""Sessions, messages and their parts. Everything here is immutable."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Literal

from msgspec import Struct, convert, field, to_builtins
from msgspec.structs import replace

Role = Literal["system", "user", "assistant", "tool"]
Author = Literal["person", "model", "tool", "client"]
Provider = Literal["openai", "anthropic", "responses", "gemini", "bedrock", "vercel", "vercel-ui"]
MessageClass = Literal["system", "fact", "user", "assistant", "tool", "thinking"]

SYSTEM_ID = "system"  # of a system prompt that was given apart from the messages
CLEARED_BY_CLIENT = "[Old tool result content cleared]"
COMPACTION = "compaction"  # the kind of block that stands for all the messages before it
SELF_CONTAINED = ("attachment", "document", "refusal", "search_result")  # kinds of block that are only text

# How agents hand the model what a person wrote in answer to a call. Each is matched at the start of the result, so that
# a file which quotes one is not taken for it.
_RELAYED = re.compile(
    # Claude Code and opencode, after a question
    r"(?:User has answered your questions?|Your questions have been answered|The user answered): *"
    r"(?P<answers>.+?)(?:\. You can now continue[^\n]*|$)"
    # the same, after a call that was refused
    r"|(?:<tool_use_error>|Error: )?"
    r"(?:The user (?:doesn't want to|rejected)|The tool use was rejected|Permission for this).{0,300}?"
    r"(?:the user said|reason for the rejection|following feedback):\s*(?P<reason>.+)"
    # Cline and its forks
    r"|(?:\[[^\n]{0,300}\] Result:\s*)?(?:The user [^<]{0,300})?"
    r"<(?P<tag>answer|feedback|user_message)>\s*(?P<tagged>.+?)</(?P=tag)>"
    # Codex and Gemini CLI
    r'|(?P<json>\{\s*"answers"\s*:\s*\{.+)',
    re.DOTALL,
)


# Every part has a `ref`: its reader's note of where in `Message.raw` it came from. Edits keep it, so that a writer
# can put new text into the old block and leave that block's other fields alone. A new part has none.
class Text(Struct, frozen=True, tag="text"):
    text: str
    ref: Any = None


class ToolCall(Struct, frozen=True, tag="call"):
    id: str
    name: str
    arguments: str  # JSON text, or free text for the tools that take it
    ref: Any = None
    stays_open: bool = False  # its result may come at any later point, or never


class Media(Struct, frozen=True, tag="media"):
    """An image, a sound or a document. Its bytes stay in `Message.raw`."""

    kind: str
    ref: Any = None


class ToolResult(Struct, frozen=True, tag="result"):
    call_id: str  # ids can repeat within a session: a result answers the nearest earlier open call
    text: str
    is_error: bool = False
    media: tuple[Media, ...] = ()
    ref: Any = None
    unknown: tuple[str, ...] = ()  # the kinds of block in it that we do not interpret; `text` has what they show
    stays_open: bool = False  # more results for the same call may follow

    @property
    def typed_text(self) -> str:
        """What a person wrote in it, such as an answer to the model's question or a reason for refusing the call."""
        found = _RELAYED.match(self.text)
        return (found["answers"] or found["reason"] or found["tagged"] or found["json"]).strip() if found else ""


class Thinking(Struct, frozen=True, tag="thinking"):
    text: str
    signed: bool = False  # it has a signature or encrypted content, so it must go back unchanged or not at all
    ref: Any = None
    sealed: int = 0  # the length of that signature or content, which holds the thinking that `text` omits or sums up


class Unknown(Struct, frozen=True, tag="unknown"):
    """A block we do not interpret. It is written back as it was read."""

    kind: str
    text: str = ""  # what it shows the model, as far as can be told
    ref: Any = None
    unseen_tokens: int = 0  # an estimate for what it holds besides: encrypted content, pictures, other fields


Part = Text | ToolCall | ToolResult | Thinking | Media | Unknown


class Usage(Struct, frozen=True, omit_defaults=True):
    """What the provider recorded for one model call."""

    prompt: int  # the whole prompt, cached tokens included
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # the part of `cache_write` with the long lifetime: an hour, or 12 at OpenAI
    thinking: int = 0  # the part of `output` that was thinking, where that is recorded
    miss_reason: str | None = None  # the provider's own word on why the cache missed
    side_calls: tuple[Usage, ...] = ()  # what the provider ran on the way, such as an advisor or a compaction
    model: str | None = None  # set on a side call or an extra call that names its own
    id: str | None = None  # the provider's id for the response
    tier: str | None = None  # a speed or service tier with its own price, such as "fast" or "flex"
    region: str | None = None  # a region with its own price
    gateway: str | None = None  # who served the call, where the log says: "openrouter", "ollama" and so on
    billed_usd: float | None = None  # what the provider or gateway says that it charged
    agent_usd: float | None = None  # what the agent worked out from its own price list
    cache_unknown: bool = False  # the log has no cache counts, so their zeros mean nothing


class ExtraCall(Struct, frozen=True):
    """Usage that a log records outside any turn: a subagent's call, a compaction, a side call or an agent's total."""

    kind: Literal["subagent", "compaction", "side", "total"]
    usage: Usage
    time: float | None = None


class Message(Struct, frozen=True):
    """One message. A reply that a log spreads over several records is still one message.

    `role` is "tool" for a message that holds only tool results, whatever its format calls it. `author` says who really
    wrote it: a user message is by a "person" if typed, by a "tool" if an agent returned output that way, and by the
    "client" if the app injected it. Only an assistant message by the "model" ends a turn.
    """

    id: str  # unique in its session, and the same when the log has grown
    role: Role
    parts: tuple[Part, ...]
    author: Author
    time: float | None = None  # seconds since the epoch
    model: str | None = None
    usage: Usage | None = None
    pinned: bool = False  # tagged as a fact in its source
    edited: bool = False  # `parts` no longer say what `raw` says
    raw: Any = None  # the record it was read from; only its format looks inside

    @property
    def text(self) -> str:
        """What the message says in words: no tool calls, results or thinking."""
        return "\n".join([part.text for part in self.parts if type(part) is Text])

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if type(part) is ToolCall]

    @property
    def results(self) -> list[ToolResult]:
        return [part for part in self.parts if type(part) is ToolResult]

    @property
    def outputs(self) -> list[tuple[int, Text | ToolResult]]:
        """The parts that are tool output, with their positions. A person's answer to a call is not tool output."""
        as_text = self.author == "tool"
        return [
            (position, part)
            for position, part in enumerate(self.parts)
            if (type(part) is ToolResult and not part.typed_text) or (as_text and type(part) is Text)
        ]

    @property
    def typed(self) -> bool:
        """Whether a person typed it."""
        return self.role == "user" and self.author == "person"

    @property
    def typed_text(self) -> str:
        """All that a person wrote in it, answers inside tool results included."""
        texts = [part.typed_text for part in self.parts if type(part) is ToolResult]
        if self.typed:
            texts.append(self.text)
        return "\n".join(filter(None, texts))

    @property
    def holds_answer(self) -> bool:
        """Whether a person's words are inside one of its tool results."""
        return any(part.typed_text for part in self.parts if type(part) is ToolResult)

    @property
    def unknown_kinds(self) -> list[str]:
        """The kinds of block in it that we do not interpret, and that other messages or the provider may depend on."""
        kinds: list[str] = []
        for part in self.parts:
            if type(part) is ToolResult:
                kinds += part.unknown
            elif type(part) is Unknown and part.kind not in SELF_CONTAINED:
                kinds.append(part.kind)
        return kinds

    @property
    def is_reply(self) -> bool:
        """Whether it is the outcome of a model call, and so ends a turn."""
        return self.role == "assistant" and self.author == "model"

    @property
    def kind(self) -> MessageClass:
        """The class that apoptosis weighs and that charts colour."""
        if self.role == "system":
            return "system"
        if self.pinned:
            return "fact"
        if self.role == "tool" or self.author == "tool":
            return "tool"
        if self.role == "user":
            return "user"
        types = {type(part) for part in self.parts if type(part) is not Text or part.text.strip()}
        if Text not in types and ToolCall in types:
            return "tool"
        return "thinking" if types == {Thinking} else "assistant"

    def with_parts(self, parts: Iterable[Part]) -> Message:
        """The same message with other content."""
        return replace(self, parts=tuple(parts), edited=True)


def new_message(id: str, role: Role, text: str, author: Author = "client") -> Message:
    """A message that comes from no record, such as a summary or a note."""
    return Message(id, role, (Text(text),), author, edited=True)


class Compaction(Struct, frozen=True):
    """A point at which the recorded app shortened its own context."""

    at: int  # the index of the first message recorded after it
    kept: tuple[int, ...] | None = ()  # the earlier messages left in the context, in its order; None for all
    cleared: tuple[str, ...] = ()  # ids of the calls whose results were blanked
    tokens_before: int | None = None
    undo: bool = False  # the user went back, so what left the context was taken back rather than summed up


class Session(Struct, frozen=True):
    """One conversation, with every message that its recording holds."""

    id: str  # the same when the log has grown, so that importing it again makes no duplicate
    messages: tuple[Message, ...]
    format: str = "openai-chat"
    provider: Provider = "openai"  # whose rules a request must meet
    title: str = ""
    source: str = ""  # the file it was read from
    compactions: tuple[Compaction, ...] = ()  # in order of `at`
    tools: tuple[Any, ...] = ()  # tool definitions, as recorded
    parent: str | None = None  # the id of the session that spawned or forked this one
    meta: dict[str, Any] = field(default_factory=dict)  # small JSON facts for other layers
    raw: Any = None  # what the file holds besides messages; only its format looks inside

    openai_writer: ClassVar[Callable[[Session], list[dict[str, Any]]]]  # the package supplies it, from the formats

    def __repr__(self) -> str:
        return f"Session({self.id!r}, {len(self.messages)} messages, format={self.format!r}, title={self.title!r})"

    @property
    def turns(self) -> list[int]:
        """The index of each turn's reply."""
        return [index for index, message in enumerate(self.messages) if message.is_reply]

    @property
    def model(self) -> str | None:
        """The model behind most replies, if the recording names one."""
        names = [message.model for message in self.messages if message.is_reply and message.model]
        return max(dict.fromkeys(names), key=names.count) if names else None

    @property
    def extra_calls(self) -> list[ExtraCall]:
        """The usage that belongs to no turn."""
        return convert(self.meta.get("extra_calls", []), list[ExtraCall])

    def with_extra_calls(self, calls: Iterable[ExtraCall]) -> Session:
        """The same session with these as its extra calls."""
        meta = {**self.meta, "extra_calls": [to_builtins(call) for call in calls]}
        return replace(self, meta=meta) if meta["extra_calls"] or "extra_calls" in self.meta else self

    def history(self, end: int | None = None) -> list[Message]:
        """What was in the context before message `end` (by default, after the last), compactions respected."""
        end = len(self.messages) if end is None else end
        past = self.compactions[: bisect_right(self.compactions, end, key=lambda compaction: compaction.at)]
        cut = next((compaction for compaction in reversed(past) if compaction.kept is not None), Compaction(0))
        indices = [*(cut.kept or ()), *range(cut.at, end)]
        cleared = {call_id for compaction in past for call_id in compaction.cleared}
        cleared_before = max((compaction.at for compaction in past if compaction.cleared), default=0)
        return [_blank(self.messages[i], cleared) if i < cleared_before else self.messages[i] for i in indices]

    def to_openai(self) -> list[dict[str, Any]]:
        """Every message as an OpenAI chat dict."""
        return Session.openai_writer(self)


def _blank(message: Message, call_ids: set[str]) -> Message:
    if not any(result.call_id in call_ids for result in message.results):
        return message
    return message.with_parts(
        replace(part, text=CLEARED_BY_CLIENT, media=())
        if type(part) is ToolResult and part.call_id in call_ids
        else part
        for part in message.parts
    )
