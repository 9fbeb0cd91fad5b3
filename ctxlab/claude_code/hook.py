"""The program that the plug-in runs: `python -m ctxlab.claude_code.hook TARGET FOLDER`, with JSON in and out."""

from __future__ import annotations

import json
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from ctxlab.claude_code.transcript import Transcript
from ctxlab.core.billing.prompt_cache import FIVE_MINUTES, HOUR, PromptCache
from ctxlab.core.pruning.audit import Audit
from ctxlab.core.text.json_values import Record
from ctxlab.live.events import OWNER_ONLY
from ctxlab.pruner import compact

REACHED = 0.5  # a result above both this share and the target frees too little to stand in for a summary
MAX_API_MESSAGES = 4096  # Claude Code shows a plug-in no more, so a prompt attached to an older one would be missed
# A compaction that nobody asked for loses detail, so it must be worth something. These are estimated tokens.
LEAST_CUT_WARM, LEAST_CUT_COLD = 50_000, 20_000
LEAST_KEPT_UNASKED = 0.25  # it need not be as small as a summary, since it replaces none
SURE_SHARE = 0.5  # as many more requests are counted on as this share of those so far


class HookRequest(msgspec.Struct):
    rows: list[Record]
    model: str
    api: list[Record] = []
    log: str = ""  # the path of the session's log, if it keeps one
    ttl: str | None = None
    unasked: bool = False  # the plug-in chose the moment
    trial: bool = False  # only asks whether compacting `api` between turns would pay
    cold: bool = False  # the prompt cache has expired


def answer(request: HookRequest, target: float, watched: Path) -> Record:
    """What to say and, if Claude Code should take them, the compacted rows.

    Args:
        request: What the plug-in sent.
        target: The share of the conversation to keep.
        watched: The folder that the dashboard follows.
    """
    if len(request.api) >= MAX_API_MESSAGES:
        return {"said": "The conversation has too many messages for Context Lab to see them all."}
    target = max(target, LEAST_KEPT_UNASKED * request.unasked)
    transcript = Transcript(request.rows, request.api)
    messages = request.api if request.trial else transcript.messages
    # Claude Code reads its own `tool-results` folder without asking, and deletes it with the session.
    folder = Path(request.log).with_suffix("") / "tool-results" / "cut" if request.log else None
    pruned = compact(messages, target, pins=transcript.pins, provider="anthropic", model=request.model, folder=folder)
    audit = pruned.audit
    if (kept := 1 - audit.reduction) > max(REACHED, target + 0.05):
        return {"said": f"Context Lab cannot cut this conversation below {kept:.0%}."}
    if request.trial:
        return {"rows": [], "said": "It pays."} if pays(audit, request) else {"said": "It does not pay."}
    if request.log:
        _show_in_dashboard(Path(request.log), watched)
    said = f"~{audit.tokens_before:,} tokens became ~{audit.tokens_after:,}, and old thinking was dropped."
    return {"rows": transcript.rows_of(pruned.messages), "said": said}


def pays(audit: Audit, request: HookRequest) -> bool:
    """Whether sending less from now on is expected to earn back the rewrite of the cache, which is free when cold."""
    cut = audit.tokens_before - audit.tokens_after
    if request.cold:
        return cut >= LEAST_CUT_COLD
    read, write = PromptCache(request.model, HOUR if request.ttl == "1h" else FIVE_MINUTES).relative_prices
    requests = SURE_SHARE * sum(message["role"] == "assistant" for message in request.api)
    return cut >= LEAST_CUT_WARM and requests * cut * read >= audit.tokens_after * (write - read)


def _show_in_dashboard(log: Path, watched: Path) -> None:
    with suppress(OSError):  # the link may be there already, and Windows may allow none
        watched.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
        (watched / log.name).symlink_to(log)


if __name__ == "__main__":
    asked = msgspec.convert(json.loads(sys.stdin.buffer.read()), HookRequest)
    print(json.dumps(answer(asked, float(sys.argv[1]), Path(sys.argv[2]))))
