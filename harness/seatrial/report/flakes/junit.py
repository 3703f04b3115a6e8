"""Reads JUnit XML, as Ginkgo, Chainsaw, pytest and Surefire write it."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from seatrial.model.objects import parse_time
from seatrial.report.flakes.attempts import Attempt
from seatrial.report.flakes.signatures import signature_of

_ROOTS = ("testsuites", "testsuite")
_GINKGO_RETRY = re.compile(r"^Attempt #\d+ Failed\. +Retrying", re.M)
_GINKGO_SUITE_NODE = re.compile(r"#\[[\w (]*Suite\)?\]")
_TELLING_LINES = 3
"""Gomega's first line is a bare "Expected" or "Unexpected error:"."""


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
    for number, (name, start, case) in enumerate(_cases(root, 0)):
        status, signature = _outcome(case)
        earlier = by_test.setdefault(name, [])
        # A name comes again for a rerun, which follows a failure, or for another operation of a Chainsaw step.
        if status == "failed":
            earlier[:] = [attempt for attempt in earlier if attempt.status == "failed"]
        earlier.append(Attempt(f"{digest}-{number}", start + number / 1000, name, name, status, signature, {}))
    return [attempt for attempts in by_test.values() for attempt in attempts]


def runs_in_every_shard(test: str) -> bool:
    """Such as Ginkgo's `[BeforeSuite]`."""
    return bool(_GINKGO_SUITE_NODE.search(test))


def _cases(suite: ElementTree.Element, start: float) -> Iterator[tuple[str, float, ElementTree.Element]]:
    """Chainsaw's steps have the same names in every test, so the suite's name counts too."""
    start = parse_time(suite.get("timestamp")) or start
    title = suite.get("name", "")
    for child in suite:
        if child.tag in _ROOTS:
            yield from _cases(child, start)
        elif child.tag == "testcase":
            owner = child.get("classname", "")
            owners = [owner] if owner and title in (owner, "pytest") else filter(None, [title, owner])
            yield f"{'.'.join(owners)}#{child.get('name', '')}", start, child


def _outcome(case: ElementTree.Element) -> tuple[str, str]:
    if (problem := next((child for child in case if child.tag in ("failure", "error")), None)) is not None:
        message = problem.get("message", "").strip()
        text = message if message not in ("", "Failed") else problem.text or ""
        return "failed", signature_of("failed", text, "", lines=_TELLING_LINES)[0]
    if case.find("skipped") is not None or case.get("status") in ("skipped", "pending", "notrun", "disabled"):
        return "skipped", ""
    retried = any(child.tag in ("flakyFailure", "flakyError") for child in case)
    return "flaky" if retried or _GINKGO_RETRY.search(case.findtext("system-err", "")) else "passed", ""
