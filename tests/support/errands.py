"""A run in which each step depends on an older output, and a model that can take it only if that output is shown."""

import json
import re

from tests.support.chats import bulk, call, result, system, user

LAG = 3


def errands(rounds=30):
    messages = [system(), user("Visit each stop in turn.")]
    for number in range(rounds):
        text = f"{bulk(number, 8)}\nstop {number + LAG} is at depot/bay_{number + LAG:03}x.txt\nnow at stop {number}"
        messages += [call(f"c{number}", "visit", path=f"depot/bay_{number:03}x.txt"), result(f"c{number}", text)]
    return messages


def courier(body):
    shown = json.dumps(body.get("messages") or body["input"])
    stop = max(map(int, re.findall(r"now at stop (\d+)", shown)), default=-1) + 1
    if stop < LAG or f"stop {stop} is at" in shown:
        return "visit", {"path": f"depot/bay_{stop:03}x.txt"}
    if stop % 2:
        return "visit", {"path": f"depot/bay_{stop - LAG:03}x.txt"}  # goes back for the address
    return "visit", {"path": "depot/some_guess.txt"}
