"""Prints what the importable seatrial offers to the project in the current folder, as YAML with one entry a line."""

import argparse
import dataclasses
import dis
import enum
import inspect
import sys
import typing
from pathlib import Path

import pytest
import yaml

import seatrial
from seatrial.cli import _parser
from seatrial.plugin.options import settings_of

MADE_BY_SEATRIAL = ("Cluster", "Database", "State", "Snapshot", "Writes", "Disruption", "ExecResult")


def shown(value):
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, float):
        return f"{value:g}"
    return (
        repr(value).replace("'", '"')
        if isinstance(value, str | int | float | tuple | dict | None)
        else type(value).__name__
    )


def parameters(function):
    """Such as `["kind", "labels=None", "*", "timeout=300"]`."""
    found = []
    for each in inspect.signature(function).parameters.values():
        if each.kind == each.KEYWORD_ONLY and not any(entry.startswith("*") for entry in found):
            found.append("*")
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        found.append(stars + each.name + ("" if each.default is each.empty else f"={shown(each.default)}"))
        if each.kind == each.POSITIONAL_ONLY:
            found[-1] += " (by position only)"
    return [entry for entry in found if entry != "self"]


def members(holder):
    """A method's parameters, a class attribute's value, or None for what only an instance can give."""
    found = {}
    for base in (base for base in reversed(holder.__mro__) if base.__module__.startswith("seatrial")):
        code = getattr(vars(base).get("__init__"), "__code__", None)
        stored = [step.argval for step in dis.get_instructions(code) if step.opname == "STORE_ATTR"] if code else []
        found |= dict.fromkeys([*inspect.get_annotations(base), *stored])
        for name in (name for name in vars(base) if not name.startswith("_")):
            value = getattr(holder, name, None)
            if inspect.isfunction(value) or inspect.ismethod(value):
                found[name] = parameters(value)
            else:
                found[name] = None if hasattr(value, "__get__") or dataclasses.is_dataclass(holder) else shown(value)
    return {name: value for name, value in found.items() if not name.startswith("_")}


def yielded_by(method):
    return typing.get_args(typing.get_type_hints(method)["return"])[0]


def library():
    exports = {name: getattr(seatrial, name) for name in seatrial.__all__}
    results = {
        "Writes": yielded_by(seatrial.Database.writing),
        "Disruption": yielded_by(seatrial.Cluster.node_down),
        "ExecResult": typing.get_type_hints(seatrial.Cluster.exec)["return"],
    }
    for name, value in (exports | results).items():
        is_record = dataclasses.is_dataclass(value) or hasattr(value, "_fields")
        is_called = inspect.isfunction(value) or (inspect.isclass(value) and is_record and name not in MADE_BY_SEATRIAL)
        yield name, parameters(value) if is_called else None
        if inspect.isclass(value):
            for other, base in (exports | {"AssertionError": AssertionError}).items():
                if base in value.__mro__[1:]:
                    yield f"{name} extends {other}", None
            inherited = members(seatrial.Profile) if seatrial.Profile in value.__mro__[1:] else {}
            for member, description in members(value).items():
                if member not in inherited and not member.startswith("test_"):
                    yield f"{name}.{member}", description


def described(action):
    how = type(action).__name__.strip("_").removesuffix("Action")
    facts = {"nargs": action.nargs, "default": action.default, "required": action.option_strings and action.required}
    return " ".join([how, *(f"{key}={value}" for key, value in facts.items() if value)])


def command_line(parser, prefix="seatrial"):
    positions = 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, subcommand in action.choices.items():
                yield f"{prefix} {name}", None
                yield from command_line(subcommand, f"{prefix} {name}")
        elif not isinstance(action, argparse._HelpAction):
            positions += not action.option_strings
            for flag in action.option_strings or [f"argument {positions}"]:
                yield f"{prefix} {flag}", described(action)
                yield from ((f"{prefix} {flag} {choice}", None) for choice in action.choices or ())


def plugin(session):
    config, defaults = session.config, settings_of(session.config)
    for action in config._parser.optparser._actions:
        for flag in (flag for flag in action.option_strings if flag.startswith("--seatrial-")):
            default = str(getattr(defaults, action.dest.removeprefix("seatrial_"), "")).replace(str(Path.cwd()), ".")
            yield f"pytest {flag}", f"{described(action)}, by default {default or 'empty'}"
    for name, (_, kind, _) in config._parser._inidict.items():
        if name.startswith("seatrial_"):
            yield f"ini {name}", kind
    markers = [line.partition(":")[0] for line in config.getini("markers") if line.endswith("(seatrial)")]
    yield from ((f"marker {name}", None) for name in markers)
    for item in session.items:
        yield f"test {item.nodeid}", " ".join(sorted({mark.name for mark in item.iter_markers()} & {*markers, "skip"}))


def main():
    surface = dict(library()) | dict(command_line(_parser()))

    class Collector:
        def pytest_collection_finish(self, session):
            surface.update(plugin(session))

    output, sys.stdout = sys.stdout, sys.stderr
    code = pytest.main(["--collect-only", "-qq", "--strict-markers", "-Werror", "-pno:cacheprovider"], [Collector()])
    yaml.safe_dump(surface, output, default_flow_style=None, width=1000)
    return code


if __name__ == "__main__":
    sys.exit(main())
