"""Joins a log's lines into records, and finds the reason in the passage with which a process ends."""

import enum
import functools
import re
from collections.abc import Iterable, Sequence

from seatrial.diagnose.logs import ERROR, THROWN, WARNING, Entry, entries, log_of, template_of
from seatrial.model.objects import Obj
from seatrial.model.snapshot import LogLine, Snapshot


class Weight(enum.IntEnum):
    NOISE = 0
    """Healthy systems say it all day."""
    ROUTINE = 1
    """They say it whenever something starts or stops."""
    VAGUE = 2
    """Says that something else is wrong, and not what."""
    PLAIN = 3
    SPECIFIC = 4


_WEIGHTS = {
    Weight.NOISE: re.compile(r"the object has been modified|context cancell?ed|TLS handshake error|deprecat", re.I),
    Weight.ROUTINE: re.compile(
        r"is (starting up|shutting down)|not yet accepting connections|reset by peer|broken pipe|\bEOF\b|"
        r"startup packet|administrator command|(aborted|closed network) connection|after stop sequence|acquire lock",
        re.I,
    ),
    Weight.SPECIFIC: re.compile(
        r"denied|forbidden|unauthori[sz]ed|authenticat|invalid|unknown|unrecognized|unsupported|incompatible|mismatch|"
        r"not (permitted|allowed|supported|match|exist|found)|\bexpected|expired|x509|corrupt|no (space|such)|"
        r"\btoo \w|exceeds|immutable|already|removed|purged|missing|must |out of memory",
        re.I,
    ),
    Weight.VAGUE: re.compile(
        r"connection refused|timed? ?out|deadline exceeded|not (yet )?(ready|available|running)|unavailable|"
        r"exit (status|code) \d+\W*$|after \d+ (retries|attempts)|(probe|health ?check) failed",
        re.I,
    ),
}
_FRAME = re.compile(r'at \S+\(|File "|goroutine \d|\.\.\. \d|\S*[/(]\S*(?: \+0x\w+)?$|\S+\(.*\)$')
_DETAIL = re.compile(r"\b(DETAIL|HINT|CONTEXT|STATEMENT):  ?")
_GOODBYE = re.compile(r"\b(stopp|clos|exit|terminat|abort)(ing|ed)\b|\bshut(ting)? ?down", re.I)
_ALIVE = re.compile(r"(?<!not )\bready\b|listening|started|serving|succe", re.I)
SERVES = re.compile(r"(?<!not )ready (to accept|for) (connections|clients)|listening|serving|startup complete", re.I)
EXCERPT = 50
"""A log of no more records than this has been cut out of a longer one."""
_PAUSE = 3
"""Seconds of silence that end a passage."""
_LONGEST_ASIDE = 8


@functools.lru_cache(maxsize=5000)
def weight_of(message: str) -> Weight:
    return next((weight for weight, pattern in _WEIGHTS.items() if pattern.search(message)), Weight.PLAIN)


def passages(lines: Iterable[LogLine], now: float) -> list[Entry]:
    """One entry for each record. That of several lines reads as a wrapped error does: `head: innermost reason`."""
    records: list[list[Entry]] = []
    for entry in entries(lines, now):
        if records and _continues(records[-1], entry):
            records[-1].append(entry)
        elif not _FRAME.match(entry.message):  # else the log begins inside a stack trace
            records.append([entry])
    return [_with_reason(head, [entry.message for entry in rest]) if rest else head for head, *rest in records]


def read_log(snapshot: Snapshot, pod: Obj, container: str, run: Obj | None = None, most: int = 300) -> list[Entry]:
    return passages(log_of(snapshot, pod, container, run)[-most:], snapshot.now)


def _continues(record: list[Entry], entry: Entry) -> bool:
    head, last = record[0], record[-1]
    if entry.is_marked:
        return head.level >= WARNING and bool(_DETAIL.search(entry.message[:60]))
    if _FRAME.match(entry.message):
        return True
    if THROWN.match(entry.message) or entry.message.startswith("Traceback ("):
        return head.level >= WARNING and template_of(entry.message) != template_of(last.message)
    is_later = entry.time and last.time and entry.time - last.time > _PAUSE
    if head.level < WARNING or is_later or template_of(entry.message) == template_of(last.message):
        return False
    is_trace = any(_FRAME.match(earlier.message) for earlier in record[-_LONGEST_ASIDE:])
    if entry.indent > head.indent or is_trace:
        return True
    # A line with trouble of its own may be another program's, unless the head has announced it.
    is_expected = head.message.endswith(":") or (entry.level < ERROR and (head.is_marked or THROWN.match(last.message)))
    return head.level >= ERROR and bool(is_expected) and len(record) <= _LONGEST_ASIDE


def _with_reason(head: Entry, rest: list[str]) -> Entry:
    said = [text for text in rest if len(text.split()) > 2 and not _FRAME.match(text) and not text.startswith("-")]
    details = [text[found.end() :] for text in rest if (found := _DETAIL.search(text)) and found[1] == "DETAIL"]
    pairs = zip(rest, [*rest[1:], ""], strict=True)
    thrown = [f"{text} {after}" if text.endswith(":") else text for text, after in pairs if THROWN.match(text)]
    # Java ends with the innermost exception, and Python begins with it.
    causes = [text.removeprefix("Caused by: ") for text in thrown if text.startswith("Caused by: ")]
    reasons = causes[-1:] or ([": ".join(dict.fromkeys([thrown[-1], thrown[0]]))] if thrown else details)
    if not reasons and weight_of(head.message) != Weight.SPECIFIC:
        reasons = sorted((text for text in said if not _DETAIL.search(text)), key=weight_of, reverse=True)
    message = f"{head.message.rstrip(': ')}: {reasons[0]}" if reasons else head.message
    return head._replace(level=max(head.level, ERROR if thrown else 0), message=message, rest=" ".join(said))


def is_goodbye(entry: Entry) -> bool:
    """A step of a shutdown. An error is one only if it is too short and plain to give a reason."""
    is_terse = entry.level < ERROR or (weight_of(entry.message) < Weight.SPECIFIC and entry.message.count(" ") < 12)
    return is_terse and bool(_GOODBYE.search(entry.message))


def without_goodbyes(log: Sequence[Entry]) -> list[Entry]:
    """Every error stays."""
    return [entry for entry in log if entry.level >= ERROR or not is_goodbye(entry)]


def since_alive(log: Sequence[Entry]) -> list[Entry]:
    """The end of a log since the process last showed that it works, for a minute at most and without its shutdown."""
    said = without_goodbyes(log[-200:])[-40:]
    alive = max((place for place, e in enumerate(said) if e.level < WARNING and _ALIVE.search(e.message)), default=-1)
    errors = [template_of(entry.message) for entry in said if entry.level >= ERROR]
    if errors and errors.count(errors[-1]) > 1 and any(entry.level >= ERROR for entry in said[-3:]):
        alive = -1  # it is only trying again
    end = max((entry.time or 0 for entry in said), default=0)
    return [entry for entry in said[alive + 1 :] if (entry.time or end) >= end - 60]


def last_words(log: Sequence[Entry]) -> list[Entry]:
    """Up to three records that say why a process ended, the likeliest first.

    Errors come in a cascade: the first of the closing passage gives the reason, and the last only says goodbye.
    """
    said = without_goodbyes(log[-200:])[-40:]
    places = [place for place, entry in enumerate(said) if entry.level >= ERROR]
    places = [place for place in places if weight_of(said[place].message) > Weight.ROUTINE] or places
    if not places:
        return list(log[-1:])
    closing = [places.pop()]
    while places and closing[0] - places[-1] <= _LONGEST_ASIDE:
        before, after = said[places[-1]].time, said[closing[0]].time
        if before and after and after - before > _PAUSE:
            break
        closing.insert(0, places.pop())
    errors = [said[place] for place in closing]
    ranked = sorted(errors, key=lambda e: (not is_goodbye(e), weight_of(e.message), e.level), reverse=True)
    reasons = [entry for entry in errors if not is_goodbye(entry)] or [said[place] for place in places[-1:]]
    words = [ranked[0], *reasons[:1], *reasons[-1:], *ranked[1:]]
    return list({template_of(entry.message): entry for entry in words}.values())[:3]
