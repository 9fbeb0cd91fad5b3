"""Reads what a log says was billed, with no code of ours."""

import json
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple

import genai_prices
import zstandard


def records(path):
    with zstandard.open(path, "rb") if path.suffix == ".zst" else path.open("rb") as file:
        lines = file.read().splitlines()
    for line in lines:
        with suppress(ValueError):  # a few real lines are torn
            yield json.loads(line)


class Call(NamedTuple):
    model: str
    time: datetime
    counts: dict
    tier: str | None
    is_turn: bool = True

    def usd(self, output=True):
        """None if genai-prices lacks the model. It dates a tier from when it was checked, so take today's ratio."""
        counts = {name: n for name, n in self.counts.items() if output or name != "output_tokens"}
        price = partial(genai_prices.calc_price, genai_prices.Usage(**counts), self.model)
        try:
            usd = price(genai_request_timestamp=self.time).total_price
            if self.tier in ("fast", "priority", "flex"):
                usd *= price(price_context={"speed": self.tier, "service_tier": self.tier}).total_price
                usd /= price().total_price
        except LookupError:
            return None
        return float(usd)


def input_usd(path):
    """The input cost of a log's own turns."""
    return sum(call.usd(output=False) for call in calls(records(path)).values() if call.is_turn)


def calls(lines):
    """Each call with usage in a log of Claude Code, Codex or pi, by a key that its copies in other logs share."""
    found, model, tier = {}, None, None
    for line in lines:
        payload = line.get("payload") or {}
        inner = (line.get("data") or {}).get("message") if line.get("type") == "progress" else line
        message = inner.get("message") if isinstance(inner, dict) else None
        if line.get("type") == "turn_context":
            model, tier = payload["model"], payload.get("service_tier", tier)
        elif payload.get("type") == "thread_settings_applied":
            tier = payload["thread_settings"].get("service_tier")
        elif payload.get("type") == "token_count" and payload.get("info"):  # Codex repeats these
            usage = payload["info"]["last_token_usage"]
            counts = {
                "input_tokens": usage["input_tokens"],
                "cache_read_tokens": usage["cached_input_tokens"],
                "cache_write_tokens": usage.get("cache_write_input_tokens", 0),
                "output_tokens": usage["output_tokens"],
            }
            call = Call(model, datetime.fromisoformat(line["timestamp"]), counts, tier)
            found.setdefault(json.dumps(payload["info"]["total_token_usage"]), call)
        elif isinstance(message, dict) and (usage := message.get("usage")):  # Claude Code, a line for each block; pi
            read = usage.get("cache_read_input_tokens") or usage.get("cacheRead") or 0
            write = usage.get("cache_creation_input_tokens") or usage.get("cacheWrite") or 0
            counts = {
                "input_tokens": (usage.get("input_tokens") or usage.get("input") or 0) + read + write,
                "cache_read_tokens": read,
                "cache_write_tokens": write,
                "cache_write_1h_tokens": min(
                    write, (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens", 0)
                ),
                "output_tokens": usage.get("output_tokens") or usage.get("output") or 0,
            }
            key = message.get("id") or (line.get("id"), line["timestamp"])
            if key not in found or found[key].counts["output_tokens"] <= counts["output_tokens"]:
                time = datetime.fromisoformat(line["timestamp"])
                found[key] = Call(message["model"], time, counts, usage.get("speed"), inner is line)
    return {key: call for key, call in found.items() if call.counts["input_tokens"]}
