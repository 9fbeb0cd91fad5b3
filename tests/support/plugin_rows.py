"""A conversation as Claude Code 2.1.358 hands it to a plug-in."""

from tests.support.chats import bulk

MODEL = "claude-opus-5-6"


def row(role, text="", uses=(), **more):
    return {"role": role, "text": text, "toolUses": list(uses), **more}


def rows_of(rounds, lines=200):
    rows = [row("user", "Review the modules.")]
    for number in range(rounds):
        use = {"tool_use_id": f"t{number}", "tool": "Read", "input": {"file_path": f"src/{number}.py"}}
        result = {"tool_use_id": f"t{number}", "text": bulk(number, lines), "isError": False}
        rows += [row("assistant"), row("assistant", "Next."), row("assistant", uses=[use])]  # thinking has no text
        rows.append(row("user", toolResults=[result]))
    return [*rows, row("assistant", "All reviewed."), row("user", "")]
