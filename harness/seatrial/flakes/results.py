"""Reads Allure results and JUnit XML, and tells which of them are shards of one run."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from seatrial.flakes.attempts import Attempt, RunResults
from seatrial.flakes.junit import NotJUnit, read_junit, tests_of_shard
from seatrial.flakes.leftovers import Result, runs_among
from seatrial.flakes.signatures import signature_of
from seatrial.host.documents import decode
from seatrial.model.objects import dig, format_time

_NUMBER = re.compile(r"(\d+)")
_COMMIT = re.compile(r"^[\w.]*(?:commit(?!t)|sha(?![a-z])|revision)[\w.]*[ \t]*[=:][ \t]*(\S+)", re.I | re.M)
_COPYING = 60
"""Files that were written in one minute were most likely copied together, in any order."""


def read_all(paths: Sequence[Path], warn: Callable[[str], None]) -> list[RunResults]:
    """Runs that do not say when they ran come oldest first."""
    distinct = list({path.resolve(): path for path in paths}.values())
    runs = [run for path in _in_order(distinct) for run in read_runs(path, warn)]
    undated = [run.label for run in runs if run.order is None and not any(a.is_dated for a in run.attempts)]
    if len({_NUMBER.sub("", label) for label in undated}) > 1:
        warn(f"these runs have no times; name them oldest first if this is not their order: {', '.join(undated)}")
    # Without times, two nights can give the same bytes.
    seen: Counter[tuple[str, str]] = Counter()
    for run in runs:
        for index, attempt in enumerate(run.attempts):
            if not attempt.is_dated:
                if earlier := seen[attempt.uuid, attempt.test]:
                    run.attempts[index] = attempt._replace(uuid=f"{attempt.uuid}-{earlier}")
                seen[attempt.uuid, attempt.test] += 1
    return runs


def read_runs(path: Path, warn: Callable[[str], None]) -> list[RunResults]:
    """Nameless results under one path are shards if they hold different tests, and separate runs if not."""
    runs: list[RunResults] = []
    latest_tests: set[str] = set()
    latest_place = path
    for place, (*leftovers, shard) in _shards(path, warn):
        runs += leftovers
        tests = {attempt.test for attempt in shard.attempts} if place.is_dir() else tests_of_shard(shard.attempts)
        if not shard.key and not leftovers and runs and not runs[-1].key and not tests & latest_tests:
            runs[-1].attempts += shard.attempts
            latest_place = Path(os.path.commonpath([latest_place, place]))
            runs[-1].label = latest_place.resolve().name
            latest_tests |= tests
        else:
            runs.append(shard)
            latest_tests, latest_place = tests, place
    return runs


def _in_order(paths: list[Path]) -> list[Path]:
    """By the numbers in names that differ in nothing else, or as the user named them, or as they were written."""
    if len({_NUMBER.sub("", str(path)) for path in paths}) <= 1:
        return sorted(paths, key=_by_numbers)
    names = [str(path) for path in paths]
    if names not in (sorted(names), sorted(names, key=str.casefold)):  # as a shell's pattern or a folder gives them
        return paths
    return sorted(paths, key=lambda path: (path.stat().st_mtime // _COPYING, _by_numbers(path)))


def _by_numbers(path: Path) -> list[int | str]:
    return [int(part) if odd % 2 else part for odd, part in enumerate(_NUMBER.split(str(path)))]


def _below(top: Path, places: Sequence[Path]) -> Iterator[Path]:
    """In order at each level, so that the shards of a run stay together."""
    groups: dict[Path, list[Path]] = {}
    for place in places:
        if place == top:
            yield place
        else:
            groups.setdefault(top / place.relative_to(top).parts[0], []).append(place)
    for child in _in_order(sorted(groups, key=str)):
        yield from _below(child, groups[child])


def _shards(path: Path, warn: Callable[[str], None]) -> list[tuple[Path, list[RunResults]]]:
    """JUnit XML counts only where there are no Allure results, since pytest writes both of one run."""
    if folders := list({file.parent for file in path.rglob("*-result.json")}):
        shards = [(folder, _read_folder(folder, path, warn)) for folder in _below(path, folders)]
    else:
        files = [path] if path.is_file() else [file for file in path.rglob("*.[xX][mM][lL]") if file.is_file()]
        shards = [(file, [_read_file(file, path, warn)]) for file in _below(path, files)]
    if not (shards := [(place, runs) for place, runs in shards if runs[-1].attempts]):
        warn(f"{path} holds no test result of Allure or JUnit XML")
    return shards


def _read_file(file: Path, top: Path, warn: Callable[[str], None]) -> RunResults:
    run = _described(file.parent, top, f"{file.resolve().parent.name}/{file.name}", warn)
    try:
        run.attempts += read_junit(file)
    except NotJUnit:
        pass  # such as a coverage report beside it
    except (SyntaxError, ValueError, LookupError, RecursionError, OSError) as error:
        warn(f"skipped {file}: it is truncated, or not XML: {error}")
    return run


def _described(folder: Path, top: Path, place: str, warn: Callable[[str], None]) -> RunResults:
    """A run without its attempts. `place` names it if the build has no name."""
    executor = next((found for place in (folder, top) if (found := _optional_json(place / "executor.json", warn))), {})
    order = int(number) if (number := str(executor.get("buildOrder", ""))).isdigit() else None
    build = str(executor.get("buildName") or "")
    is_named = any(map(str.isdigit, build)) or executor.get("name") == "seatrial"
    identity = f"#{order}" if order is not None else executor.get("buildUrl") or (build if is_named else "")
    label = build if is_named else f"#{order}" if order is not None else place
    return RunResults(
        f"{executor.get('name', '')} {identity}" if identity else "", label, order, _commit(folder) or _commit(top)
    )


def _read_folder(folder: Path, top: Path, warn: Callable[[str], None]) -> list[RunResults]:
    """What the folder says of its build is of the last run, which overwrote it."""
    place = folder.resolve().parent if folder.name == "allure-results" else folder.resolve()
    run, results = _described(folder, top, place.name, warn), []
    for file in sorted(folder.glob("*-result.json")):
        try:
            result = json.loads(file.read_bytes())
            attempt = _attempt(result, file)
            results.append(Result(attempt, max(float(result.get("stop") or 0) / 1000, attempt.start), _process(result)))
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError, OSError):
            warn(f"skipped {file}: it is truncated, or not an Allure result")
    *earlier, run.attempts = runs_among(results)
    return [*(RunResults("", f"{place.name} {format_time(a[0].start)[:19]}", None, "", a) for a in earlier), run]


def _labels(result: dict[str, Any], *names: str) -> list[str]:
    labels = {label.get("name"): label.get("value") for label in result.get("labels") or ()}
    return [_text(labels[name]) for name in names if labels.get(name)]


def _process(result: dict[str, Any]) -> str:
    """The name of a thread begins with its process's id, in pytest and in Java."""
    pid = re.match(r"\d*", "".join(_labels(result, "thread")))
    return " ".join([*_labels(result, "host"), pid[0] if pid else ""])


def _optional_json(path: Path, warn: Callable[[str], None]) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError, RecursionError, OSError):
        warn(f"skipped {path}: it is truncated, or not JSON")
        return {}


def _commit(folder: Path) -> str:
    file = folder / "environment.properties"
    text = decode(file.read_bytes()) if file.is_file() else ""
    found = _COMMIT.search(text)
    return found[1].strip("\"'") if found else ""


def _attempt(result: dict[str, Any], file: Path) -> Attempt:
    suite = ".".join(_labels(result, "parentSuite", "suite", "subSuite"))
    full_name = _text(result.get("fullName") or (f"{suite}#{result['name']}" if suite else result["name"]))
    title = _text(result.get("name") or "")
    counted = (entry for entry in result.get("parameters") or () if not entry.get("excluded"))
    parameters = sorted(re.sub(r" at 0x\w+", "", _text(f"{entry['name']}={entry.get('value')}")) for entry in counted)
    listed = f"[{', '.join(parameters)}]" if parameters else ""
    own_id = title[title.index("[") :] if title.endswith("]") and "[" in title and not full_name.endswith("]") else ""
    status, message = (result.get("status") or "unknown").lower(), _text(dig(result, "statusDetails.message", ""))
    signature, is_infrastructure = signature_of(status, message, _text(dig(result, "statusDetails.trace", "")))
    if status in ("failed", "broken"):
        status = "infrastructure" if is_infrastructure else "failed"
    elif status == "passed":
        status, signature = "flaky" if dig(result, "statusDetails.flaky") else "passed", ""
    elif status in ("skipped", "unknown"):
        status, signature = "skipped", ""
    else:
        raise ValueError(status)
    waits: dict[str, tuple[float, float]] = {}
    for name, measured in _waits(result.get("steps") or []):
        waits[name] = max(measured, waits.get(name, measured))
    start = float(result.get("start") or 0) / 1000
    if not 0 <= start < 1e11:
        raise ValueError(start)
    identity = full_name + (listed or own_id)
    return Attempt(
        _text(result.get("uuid") or file.name),
        start,
        identity,
        full_name + (own_id or listed),
        status,
        signature,
        waits,
    )


def _text(value: object) -> str:
    return str(value).encode(errors="replace").decode()


def _waits(steps: list[dict[str, Any]]) -> Iterator[tuple[str, tuple[float, float]]]:
    """Any passed step with a parameter `timeout`, in seconds."""
    for step in steps:
        given = (
            str(entry.get("value")).strip("'")
            for entry in step.get("parameters") or ()
            if entry.get("name") == "timeout"
        )
        timeout = next((float(text) for text in given if re.fullmatch(r"\d{1,9}(\.\d+)?", text)), 0)
        if timeout and step.get("status") == "passed" and step.get("stop") and step.get("start"):
            yield _text(step.get("name")), (float(step["stop"] - step["start"]) / 1000, timeout)
        yield from _waits(step.get("steps") or [])
