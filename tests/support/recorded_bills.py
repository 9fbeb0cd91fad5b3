"""Reads what a log says was billed, with no code of ours."""

import json
from contextlib import suppress
from datetime import datetime

import genai_prices
import zstandard


def records(path):
    with zstandard.open(path, "rb") if path.suffix == ".zst" else path.open("rb") as file:
        lines = file.read().splitlines()
    for line in lines:
        with suppress(ValueError):  # a few real lines are torn
            yield json.loads(line)


def input_usd(path):
    total = 0.0
    for model, time, counts in calls(records(path)):
        if counts["input_tokens"]:
            when = datetime.fromisoformat(time)
            total += float(
                genai_prices.calc_price(genai_prices.Usage(**counts), model, genai_request_timestamp=when).total_price
            )
    return total


def calls(lines):
    found, model = {}, None
    for number, line in enumerate(lines):
        message, payload = line.get("message") or {}, line.get("payload") or {}
        if line.get("type") == "turn_context":
            model = payload["model"]
        elif payload.get("type") == "token_count" and payload.get("info"):  # Codex repeats these
            usage = payload["info"]["last_token_usage"]
            counts = {"input_tokens": usage["input_tokens"], "cache_read_tokens": usage["cached_input_tokens"]}
            found.setdefault(json.dumps(payload["info"]["total_token_usage"]), (model, line["timestamp"], counts))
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
            }
            found[message.get("id", number)] = message["model"], line["timestamp"], counts
    return found.values()
