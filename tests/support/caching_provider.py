"""A stand-in provider that keeps a real prefix cache and bills by the documented rules. It shares no code with ours."""

import hashlib
import json
import random
import re

import genai_prices

LEAST_CACHED = 1024
LOOK_BACK = 20
SYSTEM_TOKENS = 9000  # a system prompt and tools that the log will omit, as agents' logs do
WORDS = "return self value config handler request error buffer index client token parse result".split()  # noqa: SIM905


def tokens_of(block):
    """Nothing like four characters a token: every word piece, digit and sign is one."""
    text = block.get("text") or block.get("content") or json.dumps(block.get("input"))
    return 4 + len(re.findall(r"[A-Za-z]{1,6}|\d|[^\w\s]|\n", text))


class CachingProvider:
    """Claude and GPT-6 cache after the system prompt and at a request's end. Older GPT models cache every prefix."""

    def __init__(self, model, lifetime):
        self.model, self.lifetime, self.usd = model, lifetime, 0.0
        self._expiries = {}

    def call(self, messages, reply, now):
        prefixes, digest = [("system", SYSTEM_TOKENS)], hashlib.sha256()
        endings = []
        for message in messages:
            content = message["content"]
            for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
                digest.update(json.dumps([message["role"], block], sort_keys=True).encode())
                prefixes.append((digest.hexdigest(), prefixes[-1][1] + tokens_of(block)))
            if message["role"] == "user":
                endings.append(prefixes[-1])
        marked = self.model.startswith(("claude", "gpt-6"))
        recent = prefixes[-LOOK_BACK:] if "claude" in self.model else endings[-LOOK_BACK - 1 :]
        searched = [prefixes[0], *recent] if marked else prefixes
        key, read = next(((k, n) for k, n in reversed(searched) if self._expiries.get(k, -1) >= now), (None, 0))
        for written in [key, "system", prefixes[-1][0]] if marked else dict(prefixes):
            self._expiries[written] = now + self.lifetime
        prompt, output = prefixes[-1][1], sum(map(tokens_of, reply["content"]))
        read = read if marked else read - read % 128
        write = prompt - read if marked else 0
        hour = write if self.lifetime == 3600 else 0
        counts = {"input_tokens": prompt, "cache_read_tokens": read, "cache_write_tokens": write}
        billed = genai_prices.Usage(**counts, cache_write_1h_tokens=hour)
        self.usd += float(genai_prices.calc_price(billed, self.model).total_price)
        return {
            "input_tokens": prompt - read - write,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": write,
            "cache_creation": {"ephemeral_1h_input_tokens": hour, "ephemeral_5m_input_tokens": write - hour},
            "output_tokens": output,
        }


def agent_script(seed, rounds=45):
    """Anthropic messages, and when each reply came. Outputs differ in size and density, and two pauses are long."""
    rng = random.Random(seed)

    def line(dense):
        words = rng.choices(WORDS, k=rng.randint(3, 9))
        return (
            f"    {words[0]}_{rng.randint(1, 999)} = {'.'.join(words[1:])}({rng.random()})"
            if dense
            else " ".join(words)
        )

    messages, times, now = [{"role": "user", "content": "Fix the failing build."}], [], 1_780_000_000
    for number in range(rounds):
        now += {18: 900, 33: 5000}.get(number, 20)
        times.append(now)
        use = {"type": "tool_use", "id": f"t{number}", "name": "read", "input": {"path": f"src/file_{number}.py"}}
        dense, lines = rng.random() < 0.6, rng.choice([3, 20, 60, 200])
        output = "\n".join(line(dense) for _ in range(lines))
        messages.append({"role": "assistant", "content": [{"type": "text", "text": f"Next, {line(False)}."}, use]})
        messages.append(
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": use["id"], "content": output}]}
        )
    return messages, times
