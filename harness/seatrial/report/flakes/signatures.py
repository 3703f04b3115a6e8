"""What makes two failures the same one: their cause and the role of their object, without names, addresses or times."""

import re

from seatrial.observe.record.redaction import Redactor
from seatrial.report.categories import read_cause_line

_VARYING = (
    (re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.,]*(Z|[-+]\d\d:?\d\d)?"), "<time>"),
    (re.compile(r"\b[0-9a-f]{8}-[0-9a-f-]{27}\b"), "<id>"),
    (re.compile(r"\b\d+\.\d+\.\d+\.\d+(:\d+)?"), "<address>"),
    (re.compile(r"/tmp/\S+"), "<path>"),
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
_NOT_INFRASTRUCTURE = ("usage", "inconclusive")


def signature_of(status: object, message: str, trace: str, *, lines: int = 1) -> tuple[str, bool]:
    """The signature, and whether the infrastructure failed. Only seatrial's own results can say that it did."""
    if named := read_cause_line(message):
        cause, role = named
        return f"{cause} ({role})" if role else cause, status == "broken" and cause not in _NOT_INFRASTRUCTURE
    message, trace = (_COLOUR.sub("", text).strip() for text in (message, trace))
    telling = message.splitlines()[:lines] or trace.splitlines()[-1:] or ["no message"]
    text = Redactor().text(" ".join(" ".join(telling).split()) if lines > 1 else telling[0][:4000])[:400]
    for pattern, mask in _VARYING:
        text = pattern.sub(mask, text)
    return text[:160], False
