"""Reads the settings from pytest's command line and ini file, and writes them as a command again."""

import datetime
import itertools
import os
import re
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pytest

from seatrial.model.settings import Settings, flag_of

_NOT_PATHS = ("kind", "gke", "existing", "installed")
_NOT_FOR_A_REPEAT = ("cluster_count", "fit_workers", "quarantine", "strict_skips", "stop_at")
_NOT_FOR_A_REPLAY = (*_NOT_FOR_A_REPEAT, "replay", "crash_point", "seed", "shrink")
_OF_PYTEST = {"inifilename": "-c", "rootdir": "--rootdir", "override_ini": "-o", "plugins": "-p", "markexpr": "-m"}
"""Those that decide how a test is configured. `-m` may override one in the ini file, which would deselect it."""
_NOT_FOR_ONE_TEST = re.compile(
    r"--(seatrial-.*|config-file|rootdir|override-ini|basetemp|cache-clear|deselect|lf|ff|nf|(last-|new-)?failed.*|new-first"
    r"|sw(-.*)?|stepwise.*|splits|group|splitting-.*|.*durations.*|numprocesses|maxprocesses|dist|tx|.*rerun.*|.*allure.*"
    r"|junit-?xml|verbose|quiet|exitfirst|maxfail|)"
)
"""Long options that are written from their values, choose or spread tests, or would overwrite the run's results."""


def settings_of(config: pytest.Config) -> Settings:
    """The command line wins. A path is relative to where it was written: the shell's folder, or the ini file's."""
    from seatrial.host.options import parse_settings  # with pydantic, which an unrelated run does not load

    given = {}
    for name, option in Settings.__dataclass_fields__.items():
        value, base = config.getoption(f"seatrial_{name}"), config.invocation_params.dir
        if value is None:
            value, base = ini_value(config, name), config.inipath.parent if config.inipath else base
        if option.metadata["path"] and (value := value or getattr(Settings, name)):
            value = _anchored(value, base) if isinstance(value, str) else [_anchored_part(item, base) for item in value]
        given[name] = value
    return parse_settings(given)


def command_to_run(item: pytest.Item) -> str:
    """This test alone, with the same options, from the folder where pytest was started. A search adds its replay."""
    return shlex.join(_words(item, _NOT_FOR_A_REPLAY))


def command_to_repeat(item: pytest.Item, began: float) -> str:
    """As `command_to_run`, with all that decided what a search tried. Its default seed is another one tomorrow."""
    words = _words(item, _NOT_FOR_A_REPEAT)
    if item.get_closest_marker("search") and not settings_of(item.config).seed:
        words.append(f"{flag_of('seed')}={datetime.datetime.fromtimestamp(began, datetime.UTC).date()}")
    return shlex.join(words)


def _words(item: pytest.Item, left_out: Collection[str]) -> list[str]:
    """A test's id is not a path from the folder where pytest was started."""
    config = item.config
    names = (node.name for node in item.listchain() if isinstance(node, pytest.Class | pytest.Function))
    words = ["pytest", "::".join([os.path.relpath(item.path, config.invocation_params.dir), *names])]
    ours = {f"seatrial_{name}": flag_of(name) for name in Settings.__dataclass_fields__ if name not in left_out}
    for name, flag in (_OF_PYTEST | ours).items():
        given = config.getoption(name, None)
        for value in filter(None, given if isinstance(given, list) else [given]):
            if name == "override_ini" and not any(value in word for word in _typed(config)):
                continue  # pytest turns some options of the ini file's `addopts` into these
            words += [flag] if value is True else [f"{flag}={value}"] if flag.startswith("--") else [flag, str(value)]
    return [*words, *_other_options(config)]


def _typed(config: pytest.Config) -> list[str]:
    return [*shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), *map(str, config.invocation_params.args)]


def _other_options(config: pytest.Config) -> Iterator[str]:
    """Those of a conftest.py or another plugin, which pytest lets have only long names."""
    for word, following in itertools.pairwise([*_typed(config), "-"]):
        if word.startswith("--") and not _NOT_FOR_ONE_TEST.fullmatch(word.partition("=")[0]):
            has_value = "=" not in word and not following.startswith("-") and following not in config.args
            yield from [word, following] if has_value else [word]


def ini_value(config: pytest.Config, name: str) -> Any:
    try:
        return config.getini(f"seatrial_{name}")
    except (ValueError, TypeError, pytest.UsageError) as error:  # which of them depends on pytest's version
        default = getattr(Settings, name)
        wanted = {bool: "true or false", tuple: "a list of strings"}.get(type(default), "it in quotes")
        raise pytest.UsageError(f"{config.inipath or '-o'}: seatrial_{name}: {error}. Write {wanted}.") from None


def _anchored(value: str, base: Path) -> str:
    return value if value in _NOT_PATHS or "://" in value else str(base / Path(value).expanduser())


def _anchored_part(option: str, base: Path) -> str:
    part, sign, value = option.partition("=")
    return f"{part}={_anchored(value, base)}" if sign and "/" not in part else _anchored(option, base)
