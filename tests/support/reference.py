"""A plain model of `Context`: each turn is worked out from nothing, on whole lists. It uses none of the engine's code.

A strategy here is a function from the length of the history and an index to None, "drop", "shorten" or "insert".
"""

from ctxlab.core.model import Message, Text, Thinking, ToolCall, ToolResult

STRICT = ("anthropic", "gemini")


def shortened(message):
    return message.with_parts(
        ToolResult(part.call_id, "cut") if isinstance(part, ToolResult) else part
        for part in message.parts
        if not isinstance(part, Text)
    )


def note(stage):
    return Message(f"note-{stage}", "user", (Text(f"Note {stage}."),), "client")


def pairs(messages):
    """(call's index, call id, result's index, whether only results lie between), in the order of the results."""
    found, open_calls = [], []
    for index, message in enumerate(messages):
        for result in message.results:
            if waiting := [call for call in open_calls if call[1] == result.call_id]:
                open_calls.remove(waiting[-1])
                between = messages[waiting[-1][0] + 1 : index]
                found.append((*waiting[-1], index, all(other.role == "tool" for other in between)))
        open_calls += [(index, call.id) for call in message.calls]
    return found


def protected(messages, pins):
    links, everything = pairs(messages), range(len(messages))
    typed = [index for index in everything if messages[index].typed]
    keep = {index for index in everything if messages[index].id in pins} | {len(messages) - 1, *typed[-1:]}
    keep |= {call for call, _, result, _ in links if result in keep}
    callers = [index for index in everything if messages[index].calls]
    whole = [i for i in callers if len(messages[i].calls) == sum(call == i and near for call, _, _, near in links)]
    for newest in callers[-1:] + whole[-1:]:
        keep |= {newest} | {result for call, _, result, _ in links if call == newest}
    return keep | {index for index in everything if messages[index].role == "system"}


def planned(messages, strategies, safe):
    """Each message as the strategies leave it, and what they insert before each."""
    starts = {result: call for call, _, result, near in pairs(messages) if near}
    current, inserts = list(messages), [{} for _ in messages]
    for stage, strategy in enumerate(strategies):
        for index, message in enumerate(current):
            action = strategy(len(messages), index) if message else None
            if action == "insert":
                inserts[starts.get(index, index)][stage] = note(stage)
            elif action and index not in safe:
                current[index] = None if action == "drop" else shortened(message)
    return current, [list(notes.values()) for notes in inserts]


def results_for(caller, current, links):
    """What answers each call of a message: (the index that holds it in place, or None; the result)."""
    answers, unused = [], [link for link in links if link[0] == caller]
    for call in current[caller].calls if current[caller] else ():
        link = next((link for link in unused if link[1] == call.id), None)
        if link is None:
            answers.append((None, ToolResult(call.id, "[No result was recorded]")))
            continue
        unused.remove(link)
        held = [result for result in current[link[2]].results if result.call_id == call.id] if current[link[2]] else []
        text = held[0].text if held else "[Result removed to save space]"
        answers.append((link[2] if link[3] else None, ToolResult(call.id, text)))
    return answers


def repaired(messages, current, inserts, provider, stripped):
    """For each message, the (role, parts) of what is sent in its place."""
    links, strict = pairs(messages), provider in STRICT
    results, after = [[] for _ in messages], [[] for _ in messages]
    for caller in range(len(messages)):
        answers = results_for(caller, current, links)
        for holder, result in answers:
            if holder is not None:
                results[holder].append(result)
        loose = [result for holder, result in answers if holder is None]
        homes = [result for call, _, result, near in links if call == caller and near]
        if strict and homes:
            results[homes[0]] += loose
        elif loose:
            after[caller] = [("tool", loose)] if strict else [("tool", [result]) for result in loose]

    slots, last_spoken = [], None
    for index, recorded in enumerate(messages):
        own = current[index].parts if current[index] else ()
        parts = results[index] + [part for part in own if not isinstance(part, ToolResult)]
        if index in stripped:
            parts = [part for part in parts if not isinstance(part, Thinking)]
        slot = [(message.role, list(message.parts)) for message in inserts[index]]
        if any(not isinstance(part, Thinking) for part in parts):
            slot += [(recorded.role, parts), *after[index]]
        previous = None if last_spoken is None else slots[last_spoken][-1][0]
        if strict and slot and slot[0][0] == "assistant":
            calls = any(isinstance(part, ToolCall) for part in slot[0][1])
            thinks_after_cut = isinstance(slot[0][1][0], Thinking) and last_spoken != index - 1
            if previous is None or (previous == "assistant" and (calls if provider == "gemini" else thinks_after_cut)):
                slot.insert(0, ("user", [Text("[Earlier messages omitted]")]))
        slots.append(slot)
        if any(role != "system" for role, _ in slot):
            last_spoken = index
    return slots


def loop_start(messages):
    """Where the running tool loop began, if it has produced signed thinking."""
    start = max((i for i, m in enumerate(messages) if m.role == "user" and not m.results), default=0)
    signed = any(isinstance(part, Thinking) for message in messages[start:] for part in message.parts)
    return start if signed and (messages[-1].results or messages[-1].calls) else None


def sent(messages, strategies, provider, pins=(), binds=False):
    """The (role, parts) of each message of the request after this history."""
    ends = [index for index, message in enumerate(messages) if message.is_reply and index] + [len(messages)]
    plan_end, first_edit, strip_end, stripped = 0, len(messages), 0, ()
    for end in ends if binds else ends[-1:]:  # signed thinking makes a turn depend on those before it
        history = messages[:end]
        waiting = loop_start(history) if binds else None
        plan_end = end if waiting is None else plan_end
        current, inserts = planned(history[:plan_end], strategies, protected(history[:plan_end], pins))
        current, inserts = current + history[plan_end:], inserts + [[]] * (end - plan_end)
        slots = repaired(history, current, inserts, provider, stripped)
        edited = [i for i, m in enumerate(history) if slots[i] != [(m.role, list(m.parts))] or current[i] != m]
        first_edit = min([first_edit, *edited])
        if binds and first_edit < end:
            strip_end = max(strip_end, end if waiting is None else waiting)
            stripped = range(first_edit, strip_end)
            slots = repaired(history, current, inserts, provider, stripped)
    return [message for slot in slots for message in slot]
