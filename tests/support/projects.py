"""Claude Code logs of two projects over two months. Each call costs $0.10."""

import json
from datetime import datetime

USAGE = {"input_tokens": 100_000, "output_tokens": 0}


def write_log(path, title, folder, branch, times, model="claude-haiku-4-5", **more):
    """`times` are local."""
    lines = []
    for number, time in enumerate(times):
        stamp = datetime.fromisoformat(time).astimezone().isoformat()
        common = {"sessionId": path.stem, "cwd": folder, "gitBranch": branch, "timestamp": stamp, **more}
        asked = {"role": "user", "content": title}
        reply = {"id": f"msg_{title}_{number:020}", "role": "assistant", "model": model, "usage": USAGE}
        reply["content"] = [{"type": "text", "text": "Done."}]
        lines += [
            {"type": one["role"], "uuid": f"{title}{one['role']}{number}", "message": one, **common}
            for one in (asked, reply)
        ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
    return path


def write_logs(folder):
    write_log(folder / "cart.jsonl", "Cart", "/home/ann/shop", "main", ["2026-03-10T09:00", "2026-03-10T09:01"])
    subagent = {"sessionId": "cart", "isSidechain": True, "agentId": "a1"}
    write_log(
        folder / "cart/subagents/agent-a1.jsonl", "Search", "/home/ann/shop", "main", ["2026-03-10T09:02"], **subagent
    )
    worktree = "/home/ann/shop/.claude/worktrees/fix"
    write_log(folder / "late.jsonl", "Late night", worktree, "fix", ["2026-03-31T23:59", "2026-04-01T00:01"])
    write_log(folder / "post.jsonl", "Post", "/home/ann/blog", "main", ["2026-04-20T12:00", "2026-04-20T12:01"])
    return folder
