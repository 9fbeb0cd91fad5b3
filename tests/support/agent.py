"""Steps of a model-written coding session, each as a list of OpenAI chat dicts."""

import json

FAILED = "Exit code 2\nerror: no rule to make the target"
FILE = "\n".join(f"shelf_{number} = count_jars({number}, 'north')" for number in range(40))


def typed(text):
    return [{"role": "user", "content": text}]


def reply(text):
    return [{"role": "assistant", "content": text}]


def act(name, arguments, output):
    call = {"id": "c1", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c1", "content": output}]


def shell(command, output):
    return act("Bash", {"command": command}, output)


def read(output=FILE, path="jars.py"):
    return act("Read", {"file_path": path}, output)


def edit(new, path="jars.py"):
    return act("Edit", {"file_path": path, "new_string": new}, "Edited.")


def work(prompt, subject):
    """A prompt, and work on three files that are named after its subject."""
    messages = typed(prompt)
    for part in ("model", "view", "test"):
        path = f"src/{subject}_{part}.py"
        messages += read(f"def load_{subject}(): ...\n" * 30, path) + edit(f"load_{subject}({part}_{subject})", path)
    return messages + reply(f"I changed load_{subject} in the {subject} module.")


TWO_TASKS = [
    *work("Make the invoice totals round to whole cents in the billing report.", "invoice"),
    *work("Add keyboard navigation to the calendar widget, with arrow keys between days.", "calendar"),
]
