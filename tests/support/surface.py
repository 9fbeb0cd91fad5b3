"""What programs can rely on, found by looking at the installed package.

Run this file with a release's Python, and give it that release's docs folder, to print the record of that release.
A result's fields are named by the way to them, such as `ctxlab.Replay.summary.cost_usd`, so their classes may move.
"""

import ast
import inspect
import json
import pkgutil
import re
import sys
import typing
from importlib import import_module
from importlib.resources import files
from pathlib import Path

import typer

import ctxlab

PUBLIC_MODULES = ("ctxlab", "ctxlab.embedding", "ctxlab.langchain", "ctxlab.llm", "ctxlab.plugins")
INTERNAL_PACKAGES = ("core", "dashboard", "storage", "workspace")
SPECIAL_METHODS = ("__call__", "__enter__", "__exit__", "__getitem__", "__iter__", "__len__")
MADE_ONLY_BY_US = ("History", "Plan")


def is_ours(value):
    return inspect.isclass(value) and value.__module__.startswith("ctxlab")


def members(cls):
    """Methods, properties, fields, and the attributes that methods set on self."""
    names = set()
    for base in filter(is_ours, cls.__mro__):
        names |= {*vars(base), *inspect.get_annotations(base)}
        for node in ast.walk(ast.parse(inspect.getsource(base))):
            if (
                isinstance(node, ast.Attribute)
                and isinstance(node.ctx, ast.Store)
                and ast.unparse(node.value) == "self"
            ):
                names.add(node.attr)
    return sorted(name for name in names if not name.startswith("_") or name in SPECIAL_METHODS)


def result_class(cls, name):
    """The class of ours that this field holds, or that this method or property returns."""
    member = getattr(cls, name, None)
    function = member.fget if isinstance(member, property) else getattr(member, "func", member)
    if inspect.isfunction(function):
        return class_named_in(function.__annotations__.get("return"), function.__module__)
    for base in cls.__mro__:
        if hint := inspect.get_annotations(base).get(name):
            return class_named_in(hint, base.__module__)
    return None


def class_named_in(hint, module):
    """Our class in a hint such as `tuple[Miss, ...] | None`. Some hints cannot be evaluated, so it goes by name."""
    named = [getattr(sys.modules[module], word, None) for word in re.findall(r"\w+", str(hint))]
    return next(filter(is_ours, named), None)


def arguments(function):
    """Such as `["spec", "*", "model=None"]`."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    words = []
    for parameter in parameters:
        if parameter.kind is parameter.KEYWORD_ONLY and not any(word.startswith("*") for word in words):
            words.append("*")
        word = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
        if parameter.default is not parameter.empty:
            word += f"={getattr(parameter.default, '__name__', None) or repr(parameter.default)}"
        words.append(word)
    if positional_only := sum(parameter.kind is parameter.POSITIONAL_ONLY for parameter in parameters):
        words.insert(positional_only, "/")
    return words


def describe(route):
    """The arguments of what `route` names, or None if it takes none. It raises if there is no such thing."""
    module, _, path = route.partition(":")
    name, *steps = path.split(".")
    found = getattr(import_module(module), name)
    if not steps:
        plain = inspect.isclass(found) and (issubclass(found, Exception | str) or typing.Protocol in found.__bases__)
        return None if plain or name in MADE_ONLY_BY_US else arguments(found)
    for step in steps[:-1]:
        found = result_class(found, step)
    if steps[-1] not in members(found):
        raise AttributeError(f"{found.__name__} has no {steps[-1]}")
    member = getattr(found, steps[-1], None)
    return arguments(member) if inspect.isroutine(member) and callable(member) else None


def commands():
    """Each command's arguments in order, then its flags. One that takes a value ends in `=`."""
    root = typer.main.get_command(import_module("ctxlab.cli").app)
    found = {}
    for name, command in {"": root, **root.commands}.items():
        words = found[f"ctxlab {name}".strip()] = []
        for parameter in command.params:
            if parameter.param_type_name == "argument":
                words.append(parameter.name.upper() + ("..." if parameter.nargs == -1 else ""))
            else:
                ending = "" if parameter.is_flag else "="
                words += [flag + ending for flag in (*parameter.opts, *parameter.secondary_opts)]
    return found


def strategies():
    """Each strategy's parameters, with their defaults."""
    from ctxlab.core.strategies.registry import strategies

    return {
        name: ["*", *(f"{key}={field.default!r}" for key, field in strategy.model_fields.items())]
        for name, strategy in strategies().items()
    }


def dashboard_routes():
    from ctxlab.dashboard.navigation import PAGES

    return [name for name in PAGES if (files("ctxlab.dashboard") / "views" / f"{name}.py").is_file()]


def import_paths(package=ctxlab):
    paths = []
    for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if found.name.split(".")[1] not in (*INTERNAL_PACKAGES, "__main__"):
            paths.append(found.name)
            if found.ispkg:
                paths += import_paths(import_module(found.name))
    return paths


def public_routes(documented):
    """Every exported name and its members, and below those what the docs name."""
    exported = {}
    for module in map(import_module, PUBLIC_MODULES):
        defined = [name for name, value in vars(module).items() if is_ours(value) and name in documented]
        for name in getattr(module, "__all__", defined):
            exported[f"{module.__name__}:{name}"] = getattr(module, name)
    seen = set(exported.values())

    def below(route, cls, names):
        for name in names:
            yield f"{route}.{name}"
            if name in documented and (result := result_class(cls, name)) and result not in seen:
                seen.add(result)
                yield from below(f"{route}.{name}", result, [each for each in members(result) if each in documented])

    yield "ctxlab.cli:main"
    listed = set()
    for route, value in exported.items():
        yield route
        if is_ours(value) and value not in listed:
            listed.add(value)
            yield from below(route, value, members(value))
    for path in sorted(set(import_paths()) - set(PUBLIC_MODULES)):
        for name, value in vars(import_module(path)).items():
            if any(value is each for each in exported.values()) and value.__module__.startswith(path):
                yield f"{path}:{name}"


def print_record(docs):
    text = "\n".join(page.read_text(encoding="utf-8") for page in docs.glob("*.md"))
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.S))))
    record = {
        "import paths": dict.fromkeys(sorted({*import_paths(), "ctxlab.sample_sessions"})),
        "dashboard routes": dict.fromkeys(dashboard_routes()),
        "commands": commands(),
        "strategies": strategies(),
        "names": {route: describe(route) for route in public_routes(documented)},
    }
    for section, entries in record.items():
        print(f"[{section}]")
        for name, words in entries.items():
            print(name if words is None else f"{name}  {json.dumps(words)}")
        print()


def read_record(path):
    record = {}
    for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
        heading, *lines = block.splitlines()
        entries = [line.partition("  ") for line in lines]
        record[heading.strip("[]")] = {name: json.loads(words or "null") for name, _, words in entries}
    return record


if __name__ == "__main__":
    print_record(Path(sys.argv[1]))
