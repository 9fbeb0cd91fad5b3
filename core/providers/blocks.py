"""Content blocks, which most formats share: from blocks to parts, and from edited parts back into their blocks.

A part's `ref` is the index of its block, counted across all the records of its message. Other refs are strings.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from ctxlab.core.model import SELF_CONTAINED, Media, Message, Part, Text, Thinking, ToolCall, ToolResult, Unknown
from ctxlab.core.text.json_values import Record, as_dict, as_name, as_text, dumps, first, sdk_to_dict, try_parse_json
from ctxlab.core.text.tokens import MEDIA_TOKENS, text_tokens

ENCODED_LENGTH = 200  # characters without a space; names and ids are shorter
_ENCODED = re.compile(rf"(?:data:[\w/.+-]+;base64,)?[\w+/=-]{{{ENCODED_LENGTH},}}", re.ASCII)
_BOOKKEEPING = frozenset({"type", "id", "call_id", "tool_use_id", "status", "cache_control", "signature", "caller"})


def read_unknown(kind: str, block: Record, ref: Any) -> Unknown:
    """A block that we do not interpret. Encrypted fields count by their length, and base64 ones as pictures."""
    texts, unseen = [], 0
    for key, value in _leaves("", block):
        if "encrypted" in key.lower():
            unseen += text_tokens(as_text(value))
        elif isinstance(value, bytes) or (isinstance(value, str) and _ENCODED.fullmatch(value)):
            unseen += min(len(value), MEDIA_TOKENS)
        elif isinstance(value, str) and value:
            texts.append(value)
        else:
            unseen += 1
    return Unknown(kind, "\n".join(texts), ref, unseen)


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    value = sdk_to_dict(value)
    if isinstance(value, dict):
        for name, item in value.items():
            if name not in _BOOKKEEPING:
                yield from _leaves(str(name), item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(key, item)
    elif value is not None:
        yield key, value


TEXT_BLOCKS = frozenset({"text", "input_text", "output_text", "summary_text", "reasoning_text"})
MEDIA_BLOCKS = {
    **dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot"), "image"),
    **dict.fromkeys(("document", "file", "input_file"), "document"),
    **dict.fromkeys(("audio", "input_audio"), "audio"),
}
_CALL_ARGUMENTS = {"tool_use": "input", "toolCall": "arguments"}  # the key that holds them, by the block's type
WHOLE = "content"  # the ref of a tool result that is its message's whole content

NewBlock = Callable[[Part], Record | None]


def as_blocks(content: Any) -> list[Any]:
    """Content as a list. A string stands for one block."""
    if isinstance(content, list):
        return content
    if isinstance(content, tuple):
        return list(content)
    return [] if content is None or content == "" else [content]


def read_content(content: Any, start: int = 0) -> list[Part]:
    return [read_block(block, ref) for ref, block in enumerate(as_blocks(content), start)]


def read_block(block: Any, ref: int) -> Part:
    if type(block) is not dict:
        block = sdk_to_dict(block)
        if not isinstance(block, dict):
            return Text(as_text(block), ref)
    kind = as_text(block.get("type"))
    if kind in TEXT_BLOCKS or (not kind and "text" in block):
        return Text(as_text(block.get("text")), ref)
    if kind in _CALL_ARGUMENTS:
        arguments = block.get(_CALL_ARGUMENTS[kind])
        return ToolCall(as_text(block.get("id")), as_text(block.get("name")), as_text(arguments), ref)
    if kind == "tool_result":
        status = block.get("status")
        result = read_result(block.get("tool_use_id"), block.get("content"), block.get("is_error"), ref)
        return replace(result, is_error=status == "failed", stays_open=status == "running") if status else result
    if kind == "thinking":
        signature = as_text(first(block, "signature", "thinkingSignature"))
        return Thinking(as_text(block.get("thinking")), bool(signature), ref, len(signature))
    if kind == "redacted_thinking":
        return Thinking("", True, ref, len(as_text(block.get("data"))))
    if kind == "reasoning":  # LangChain's, for any provider's
        extras = as_dict(block.get("extras"))
        seal = as_text(first(extras | block, "signature", "encrypted_content"))
        summary = [as_text(as_dict(piece).get("text")) for piece in as_blocks(block.get("summary"))]
        text = as_text(first(block, "reasoning", "text")) or "\n\n".join(summary)
        return Thinking(text, bool(seal or block.get("id")), ref, len(seal))
    # Citations give their source by its position among all that can be cited, so none of those may go.
    if kind in ("document", "search_result") and as_dict(sdk_to_dict(block.get("citations"))).get("enabled"):
        return read_unknown(f"citable {kind}", block, ref)
    if kind in MEDIA_BLOCKS:
        source = as_dict(block.get("source"))
        if source.get("type") == "text":
            return Unknown(kind, as_text(source.get("data")), ref)
        return Media(MEDIA_BLOCKS[kind], ref)
    return read_unknown(kind or "untyped", block, ref)


def read_result(call_id: Any, content: Any, is_error: Any = False, ref: Any = WHOLE) -> ToolResult:
    if type(content) is list and len(content) == 1 and as_dict(content[0]).get("type") == "text":  # the usual case
        content = as_text(content[0].get("text"))
    if not isinstance(content, (list, tuple)) or not all(_is_block(block) for block in content):
        return ToolResult(as_text(call_id), as_text(content), bool(is_error), (), ref)
    return result_of(as_text(call_id), read_content(content), bool(is_error), ref)


def result_of(call_id: str, parts: list[Part], is_error: bool, ref: Any) -> ToolResult:
    """The result whose content is these parts."""
    text = "\n".join([part.text for part in parts if isinstance(part, (Text, Unknown)) and part.text])
    unknown = tuple([part.kind for part in parts if type(part) is Unknown and part.kind not in SELF_CONTAINED])
    return ToolResult(call_id, text, is_error, tuple(p for p in parts if type(p) is Media), ref, unknown)


def _is_block(value: Any) -> bool:
    """Whether the value is a content block, and not an item of a list that a tool returned as data."""
    value = sdk_to_dict(value)
    return isinstance(value, str) or (isinstance(value, dict) and ("type" in value or "text" in value))


def source_block(message: Message, ref: Any) -> Record:
    """The block that a part was read from, or an empty one if its format does not keep blocks."""
    blocks: list[Any] = []
    for record in message.raw if isinstance(message.raw, list) else [message.raw]:
        record = as_dict(sdk_to_dict(record))
        body = as_dict(first(record, "message", "payload", "data")) or record
        if ref == WHOLE:
            return {"content": first(body, "content", "output")}
        blocks += item_blocks(body)
    return as_dict(sdk_to_dict(blocks[ref])) if type(ref) is int and 0 <= ref < len(blocks) else {}


def item_blocks(body: Record) -> list[Any]:
    """The blocks of a message. An item without a role, such as a Responses call, is a single block."""
    return as_blocks(body.get("content")) if has_content(body) else [body]


def has_content(item: Record) -> bool:
    """Whether it is a message. Some other items of the Responses API have a role too."""
    return "role" in item and ("content" in item or item.get("type") in (None, "message"))


def write_content(content: Any, parts: Iterable[Part], new_block: NewBlock, start: int = 0) -> str | list[Any]:
    """Content that says what `parts` say, made of the blocks of the old `content` where they still serve."""
    parts = list(parts)
    if not isinstance(content, (list, tuple)) and len(parts) == 1 and type(parts[0]) is Text:
        return parts[0].text
    old = dict(enumerate(as_blocks(content), start))
    blocks = []
    for part in parts:
        block = old.get(part.ref) if type(part.ref) is int else None
        if not isinstance(sdk_to_dict(block), dict) or type(before := read_block(block, part.ref)) is not type(part):
            block = new_block(part)
        elif before != part:
            block = _patched(sdk_to_dict(block), part) or new_block(part)
        if block is not None:
            blocks.append(block)
    return blocks


def _patched(block: Record, part: Part) -> Record | None:
    if type(part) is Text:
        return {**block, "text": part.text}
    if type(part) is ToolCall:
        return {**block, "id": part.id, "name": part.name, _CALL_ARGUMENTS[block["type"]]: call_input(part)}
    if type(part) is ToolResult:
        block = {**block, "tool_use_id": part.call_id, "content": result_content(block.get("content"), part)}
        flagged = "is_error" in block or (part.is_error and "status" not in block)  # the two exclude each other
        return {**block, "is_error": part.is_error} if flagged else block
    if type(part) is Thinking and not part.signed:
        return {**block, "reasoning" if block["type"] == "reasoning" else "thinking": part.text}
    return None


def result_content(content: Any, result: ToolResult, text_type: str = "text") -> Any:
    """A tool result's old content with its new text, and with the media that it still has."""
    before = read_result(result.call_id, content)
    if (before.text, before.media) == (result.text, result.media):
        return content
    if not isinstance(content, (list, tuple)):
        return result.text
    old = dict(enumerate(content))
    text = [{"type": text_type, "text": result.text}] if result.text else []
    return text + [old[media.ref] for media in result.media if media.ref in old]


def call_input(call: ToolCall) -> Record:
    """A call's arguments as an object, which is all that some formats take."""
    value = try_parse_json(call.arguments)
    if isinstance(value, dict):
        return value
    return {"input": value} if call.arguments.strip() else {}


def call_json(call: ToolCall) -> str:
    """A call's arguments as the JSON text of an object."""
    return call.arguments if isinstance(try_parse_json(call.arguments), dict) else dumps(call_input(call))


def parts_by_record(message: Message, sizes: list[int]) -> list[list[Part]]:
    """A message's parts by record, given how many blocks each record has. A new part goes with the one before it."""
    owners = [index for index, size in enumerate(sizes) for _ in range(size)]
    shares: list[list[Part]] = [[] for _ in sizes]
    owner = 0
    for part in message.parts:
        if type(part.ref) is int and part.ref < len(owners):
            owner = owners[part.ref]
        shares[owner].append(part)
    return shares


_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")
MAX_NAME = 64  # OpenAI's limit on a tool's name, and the stricter of the two


def legal_name(name: str) -> str:
    """A tool's name or a call's id in the characters that both providers allow."""
    return _NOT_IN_NAMES.sub("_", name)[:MAX_NAME] or "tool"


def image_url(block: Record) -> str | None:
    """The address or data URL of an image block of any dialect."""
    source = as_dict(block.get("source")) or block
    mime = as_text(source.get("media_type") or source.get("mimeType"))
    if mime.startswith("image/") and as_name(source.get("data")):
        return f"data:{mime};base64,{source['data']}"
    url = block.get("image_url") or (source.get("url") if block.get("type") == "image" else None)
    return as_name(url.get("url") if isinstance(url, dict) else url)


def part_text(part: Part) -> str:
    """The part as text, for a format that has no block for it."""
    if type(part) is Media:
        return f"[{part.kind}]"
    if type(part) is ToolResult:
        return "\n".join(filter(None, [part.text, *map(part_text, part.media)]))
    return part.text if isinstance(part, (Text, Unknown)) else ""


def joined_text(parts: Iterable[Part]) -> str:
    return "\n\n".join(filter(None, map(part_text, parts)))


def rewritten_blocks(
    old: Sequence[Any],
    parts: Iterable[Part],
    read: Callable[[Any, int], Part | None],
    write: Callable[[Part, Any], Any],
) -> list[Any]:
    """Each part's old block if that still says the same, or else what `write` makes of the part and any old block."""
    blocks = dict(enumerate(old))
    written = []
    for part in parts:
        block = blocks.get(part.ref) if type(part.ref) is int else None
        if block is None or read(block, part.ref) != part:
            block = write(part, block)
        if block is not None:
            written.append(block)
    return written


def kept_media(blocks: Sequence[Any], result: ToolResult) -> list[Any]:
    """The blocks of the pictures and files that an edited result still has."""
    return [blocks[media.ref] for media in result.media if type(media.ref) is int and media.ref < len(blocks)]
