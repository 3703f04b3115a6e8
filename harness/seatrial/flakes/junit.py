"""Reads JUnit XML, as Ginkgo, Chainsaw, pytest and Surefire write it."""

import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from seatrial.flakes.attempts import Attempt
from seatrial.flakes.signatures import signature_of
from seatrial.model.objects import parse_time

_ROOTS = ("testsuites", "testsuite")
_GINKGO_RETRY = re.compile(r"^(?:Ginkgo: )?Attempt #\d+ Failed\. +Retrying", re.M)
_GINKGO_SUITE_NODE = re.compile(r"#\[[\w (]*Suite\)?\]")
_SAYS_NOTHING = re.compile(r"|Failed|interrupted|failed in step .*")
"""Messages of Go's converters, Ginkgo and KUTTL, whose error is in the element's text."""
_TELLING_LINES = 3


class _Case(NamedTuple):
    name: str
    start: float
    element: ElementTree.Element
    hides_failures: bool
    """pytest writes an attempt that was rerun as if it had passed, and leaves it out of the suite's count."""


class NotJUnit(Exception):
    """Well-formed XML of another kind."""


def read_junit(file: Path) -> list[Attempt]:
    """Raises NotJUnit, OSError, or for broken XML a SyntaxError or a ValueError."""
    content = file.read_bytes()
    root = ElementTree.fromstring(content)
    if root.tag not in _ROOTS:
        raise NotJUnit
    digest = hashlib.sha256(content).hexdigest()[:24]
    by_test: dict[str, list[Attempt]] = {}
    for number, (name, start, case, hides_failures) in enumerate(_cases(root, 0, ())):
        status, signature = _outcome(case)
        earlier = by_test.setdefault(name, [])
        # A name comes again for a rerun, which follows a failure, or for another operation of a Chainsaw step.
        if earlier and hides_failures and status == "passed":
            status = "flaky"
        if status == "failed" or hides_failures:
            while earlier and earlier[-1].status != "failed":
                earlier.pop()
        earlier.append(Attempt(f"{digest}-{number}", start + number / 1000, name, name, status, signature, {}))
    return [attempt for attempts in by_test.values() for attempt in attempts]


def tests_of_shard(attempts: Iterable[Attempt]) -> set[str]:
    """Every shard of Ginkgo runs nodes such as `[BeforeSuite]`, and lists the tests of the others as skipped."""
    return {a.test for a in attempts if a.status != "skipped" and not _GINKGO_SUITE_NODE.search(a.test)}


def _cases(suite: ElementTree.Element, start: float, outer: tuple[str, ...]) -> Iterator[_Case]:
    """The steps of Chainsaw and KUTTL have the same names in every test, so the names of all its suites count too."""
    start = parse_time(suite.get("timestamp")) or start
    title, count = suite.get("name", ""), suite.get("tests", "")
    hides_failures = title == "pytest" or (count.isdecimal() and 0 < int(count) < len(suite.findall("testcase")))
    inner = (*outer, title) if suite.tag == "testsuite" else outer
    packages = _packages_of_namesakes(suite)
    for child in suite:
        if child.tag in _ROOTS:
            yield from _cases(child, start, (*inner, packages.get(child, "")))
        elif child.tag == "testcase":
            owner = child.get("classname", "")
            owners = filter(None, [*outer, "" if owner and title in (owner, "pytest") else title, owner])
            name = f"{'.'.join(owners)}#{child.get('name', '')}"
            yield _Case(name, start or parse_time(child.get("timestamp")) or 0, child, hides_failures)


def _packages_of_namesakes(parent: ElementTree.Element) -> dict[ElementTree.Element, str]:
    """Ginkgo's suites often share a name. Their packages are paths, of which only the end is the same everywhere."""
    namesakes: dict[str, dict[ElementTree.Element, list[str]]] = {}
    for suite in parent.iterfind("testsuite"):
        namesakes.setdefault(suite.get("name", ""), {})[suite] = suite.get("package", "").split("/")
    found: dict[ElementTree.Element, str] = {}
    for packages in namesakes.values():
        levels = zip(*packages.values(), strict=False)
        common = len(list(itertools.takewhile(lambda level: len(set(level)) == 1, levels)))
        found |= {suite: "/".join(parts[common:]) for suite, parts in packages.items()}
    return found


def _outcome(case: ElementTree.Element) -> tuple[str, str]:
    if (problem := next((child for child in case if child.tag in ("failure", "error")), None)) is not None:
        message, text = problem.get("message", "").strip(), (problem.text or "").strip()
        said = text if text and _SAYS_NOTHING.fullmatch(message) else message
        return "failed", signature_of("failed", said, "", lines=_TELLING_LINES)[0]
    if case.find("skipped") is not None or case.get("status") in ("skipped", "pending", "notrun", "disabled"):
        return "skipped", ""
    retried = any(child.tag in ("flakyFailure", "flakyError") for child in case)
    return "flaky" if retried or _GINKGO_RETRY.search(case.findtext("system-err", "")) else "passed", ""
