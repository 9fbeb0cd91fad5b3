"""Who wrote a message. Agents and apps send much under the user's role that nobody typed.

A log's own marks decide first, in its reader. Then come the conversation's form and the markup that a known app puts
around its own text. In doubt, a message is typed.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from ctxlab.core.errors import FormatError
from ctxlab.core.model import Author, Message, Part, Role, Text, ToolResult

ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "customer", "you", "me", "prompter", "ユーザー"), "user"),
    **dict.fromkeys(("assistant", "ai", "gpt", "bot", "chatbot", "model", "agent", "アシスタント"), "assistant"),
    **dict.fromkeys(("chatgpt", "claude", "gemini"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "ipython"), "tool"),
}
AUTHORS: dict[Role, Author] = {"system": "client", "user": "person", "assistant": "model", "tool": "tool"}

# How SWE-agent, mini-swe-agent, OpenHands, ReAct loops and Hermes prompts open a tool's output. A person could type
# any of these, so they count only in a conversation that has no native tool calls.
_TEXT_RESULT = re.compile(
    r"\s*(?:<(?:returncode|tool_response|tool_result|tool_output|function_results?|observation)[ >]"
    r"|(?P<word>(?i:observation):)|EXECUTION RESULT of \[|New Terminal Output:"
    r"|Your command ran successfully and did not produce|The last command <command>"
    r"|Please always provide EXACTLY ONE action)"
)
_TEXT_CALL = re.compile(
    r"(?m)^\W{0,4}(?:Action(?: Input| \d+)?|Calling tools):|<(?:function=|tool_call>|code>|execute)"
)
_SHELL_OUTPUT = re.compile(
    r"<(?:bash-stdout|bash-stderr|local-command-stdout|local-command-stderr|user_shell_command)>"
)
_CLIENT_NOTICE = re.compile(
    r"\[Request interrupted by user|Caveat: The messages below were generated"
    r"|This session is being continued from a previous conversation"
    r"|# [\w.]+\.md instructions(?: for [^\n]*)?\s+<INSTRUCTIONS>"
    r"|Please continue working on the task on whatever approach|\w+ hook feedback:\n|<task-notification>"
    r"|[^\n]{1,120}:\s+<(?:teammate-message|cross-session-message|task-notification)\b"
)
# Apps wrap what they inject in these tags, and may put it ahead of what was typed.
_CLIENT_TAG = re.compile(
    r"<(system-reminder|environment_context|environment_details|user_instructions|turn_aborted|subagent_notification"
    r"|task-notification|teammate-message|local-command-caveat|command-name|command-message|bash-input|ide_\w+"
    r"|user-prompt-submit-hook|session_context|skill|command-args(?=></)|recommended_plugins|\w+[-_]instructions?"
    r"|codex_\w+|app-context|realtime_delegation|heartbeat|hook_prompt|goal_context|cross-session-message"
    r"|state_snapshot|ci-monitor-event)\b[^>]*>"
)
# Cline and its forks return output as text, in the blocks after this one. A person's answer is tagged within it.
_RESULT_HEADING = re.compile(r"\[[a-z_]+(?: [^\n]{0,300})?\] Result:")
_ANSWER_TAG = re.compile(r"<(?:answer|feedback|user_message)>")


def role_of(name: object) -> Role | None:
    """The role that a transcript means by this word, in any case."""
    return ROLES.get(name) or ROLES.get(name.strip().lower()) if isinstance(name, str) else None


def require_role(name: object, where: str = "A message") -> Role:
    if (role := role_of(name)) is None:
        problem = "has no role" if name is None else f"has the role {str(name)[:40]!r}"
        raise FormatError(f"{where} {problem}; the roles are system, developer, user, assistant and tool.")
    return role


def text_author(text: str) -> Author:
    """Who wrote this user-role text, as far as an app's own markup shows."""
    head = text[:600].lstrip()
    if _SHELL_OUTPUT.match(head):
        return "tool"
    if _RESULT_HEADING.match(text):
        return "person" if _ANSWER_TAG.search(text) else "tool"
    if _CLIENT_NOTICE.match(head):
        return "client"
    if not _CLIENT_TAG.match(head):
        return "person"
    rest = text.lstrip()
    while tag := _CLIENT_TAG.match(rest):
        rest = rest.partition(f"</{tag[1]}>")[2].lstrip()
    return "person" if rest else "client"


def role_and_author(role: Role, parts: Sequence[Part]) -> tuple[Role, Author]:
    """The role and author of a message that was recorded under `role`."""
    if role != "user":
        return role, AUTHORS[role]
    if len(parts) == 1 and type(parts[0]) is ToolResult:  # most of an agent's log
        return "tool", "tool"
    results = [part for part in parts if type(part) is ToolResult]
    if results and len(results) == len(parts):
        return "tool", "tool"
    texts = [part.text for part in parts if type(part) is Text]
    authors = (
        {text_author("\n".join(texts))} if texts and _RESULT_HEADING.match(texts[0]) else set(map(text_author, texts))
    )
    if "person" in authors or not (authors or results):
        return "user", "person"
    return "user", "tool" if results or "tool" in authors else "client"


def with_text_results(messages: Sequence[Message], earlier: Sequence[Message] = ()) -> list[Message]:
    """The messages, with tool output marked as such where an agent without native tool calls sent it as the user's.

    `earlier` holds the messages before them. Only what precedes a message decides its author.
    """
    marked = list(messages)
    openers = {n: found for n, one in enumerate(marked) if one.typed and (found := _TEXT_RESULT.match(one.text))}
    if not openers or any(message.calls for message in earlier):
        return marked
    before = earlier[-1] if earlier else None
    for index, message in enumerate(marked):
        if message.calls:
            break
        if index in openers and before and _awaits_result(before, openers[index]["word"]):
            marked[index] = replace(message, author="tool")
        before = marked[index]
    return marked


def _awaits_result(before: Message, word: str | None) -> bool:
    """Whether a result can follow this message. `word` is the next one's opener, if that is an everyday word."""
    if word is None:
        return before.role == "assistant" or before.author == "tool"
    is_command = word.isupper() and "```" in before.text  # SWE-agent's form; in a chat, a code block is no call
    return before.role == "assistant" and (is_command or bool(_TEXT_CALL.search(before.text)))


def from_agent(message: Message) -> Message:
    """A prompt that another agent wrote. Nobody typed it, but it is this agent's task, so it is pinned."""
    return replace(message, author="client", pinned=True) if message.typed else message


def with_agent_task(messages: Sequence[Message]) -> list[Message]:
    """A subagent's messages, where a person can join in: only its first prompt is surely its parent's."""
    task = next((message for message in messages if message.typed), None)
    return [from_agent(message) if message is task else message for message in messages]
