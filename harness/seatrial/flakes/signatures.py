"""What makes two failures the same one: their cause and the role of their object, without names, addresses or times."""

import re

from seatrial.diagnose.logs import clip
from seatrial.observe.record.redaction import Redactor
from seatrial.report.categories import read_cause_line

_VARYING = (
    (re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.,]*(Z|[-+]\d\d:?\d\d)?"), "<time>"),
    (re.compile(r"\b[0-9a-f]{8}-[0-9a-f-]{27}\b"), "<id>"),
    (re.compile(r"\b\d+\.\d+\.\d+\.\d+(:\d+)?"), "<address>"),
    (re.compile(r"/tmp/\S+"), "<path>"),
    (re.compile(r"\b(?:kuttl-test|chainsaw)-[a-z]+-[a-z]+\b"), "<name>"),
    (
        re.compile(r"\b([A-Z][A-Za-z]+|pods?|nodes?|namespaces?)([/ ])['\"]?[a-z][a-z0-9.]*(?:-[a-z0-9]+)+['\"]?"),
        r"\1\2<name>",
    ),
    (re.compile(r"\b[a-z][a-z0-9]*(?:-[a-z0-9]+)*-[a-z]*\d[a-z0-9]*(?:-[a-z0-9]+)*\b"), "<name>"),
    (re.compile(r"\b0x[0-9a-f]+\b|\b(?=[a-f]*\d)[0-9a-f]{7,}\b"), "<id>"),
    (re.compile(r"\d+(\.\d+)?"), "N"),
)
# XML cannot hold the escape character, so Go writes U+FFFD for it, and pytest #x1B.
_COLOUR = re.compile(r"(?:\x1b|\ufffd|#x1B|\\x1b|\\u001b)\[[0-9;]*[mK]")
_TESTIFY_ERROR = re.compile(r"^[ \t]*Error Trace:.*\n(?:.*\n){0,50}?[ \t]*Error: *\t(.*(?:\n *\t +\t.*)*)", re.M)
_GO_TEST = re.compile(r"^\s{0,40}(?:=== RUN|--- FAIL)", re.M)
_GO_MESSAGE = re.compile(r"^(?:(?=panic: )|[ \t]+[\w-]+\.go:\d+: )(.+(?:\n {8}.*)*)", re.M)
_GINKGO_PLACE = re.compile(
    r"^(?:\[FAILED\] |In \[\w+\] at: (?s:.*)|\S+\.go:\d+$|The function passed to \w+ failed at .*)", re.M
)
_GOMEGA_VALUE = re.compile(r"^    <.+>: ", re.M)
_GOMEGA_DUMP = re.compile(r" {5}| *[{}]")
_NOT_INFRASTRUCTURE = ("usage", "inconclusive")


def signature_of(status: object, message: str, trace: str, *, lines: int = 1) -> tuple[str, bool]:
    """The signature, and whether the infrastructure failed. Only seatrial's own results can say that it did."""
    if named := read_cause_line(message):
        cause, role = named
        return f"{cause} ({role})" if role else cause, status == "broken" and cause not in _NOT_INFRASTRUCTURE
    message, trace = (_COLOUR.sub("", text).strip() for text in (message, trace))
    telling = _error_in(message, lines) or trace.splitlines()[-1:] or ["no message"]
    text = clip(" ".join(Redactor().text("\n".join(telling)[:20_000]).split()), 1000)
    for pattern, mask in _VARYING:
        text = pattern.sub(mask, text)
    return clip(text, 200), False


def _error_in(message: str, count: int) -> list[str]:
    """The lines that say what went wrong. Go's frameworks begin with logs, places and a preamble."""
    if testify := _TESTIFY_ERROR.search(message):
        message, count = testify[1], 3
    elif _GO_TEST.search(message) and (logged := _GO_MESSAGE.findall(message)):
        message = logged[-1]
    lines = [line for line in _GINKGO_PLACE.sub("", message).splitlines() if line.strip()]
    if _GOMEGA_VALUE.search(message):
        return [line for line in lines if not _GOMEGA_DUMP.match(line)][:10]
    while count < min(len(lines), 10) and lines[count - 1].rstrip().endswith(":"):
        count += 1
    return lines[:count]
