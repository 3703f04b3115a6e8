"""Picks the lines of a log that matter: the specific error, the last words, and what a process waits for."""

import enum
import functools
import re
from collections.abc import Sequence

from seatrial.diagnose.logs import ERROR, INFO, WARNING, Entry, Template, fold, subject_of, words_in

REPEATS = 3
_BUSY_LINES = 1000


class Weight(enum.IntEnum):
    ROUTINE = 0
    """Healthy systems say it too."""
    VAGUE = 1
    """Says that something else is wrong, and not what."""
    PLAIN = 2
    SPECIFIC = 3


_ROUTINE = re.compile(
    r"the object has been modified|context cancell?ed|TLS handshake error|is (starting up|shutting down)|"
    r"not yet accepting connections|reset by peer|broken pipe|\bEOF\b|startup packet|administrator command|"
    r"aborted connection|after stop sequence|acquire lock|deprecat",
    re.I,
)
_SPECIFIC = re.compile(
    r"denied|forbidden|unauthori[sz]ed|authenticat|not permitted|not allowed|invalid|unknown|unrecognized|unsupported|"
    r"not supported|incompatible|mismatch|not match|\bexpected|expired|x509|corrupt|no space|too (many|large|old|long)|"
    r"exceeds|immutable|already|removed|purged|missing|not exist|no such file|not found|must |out of memory|"
    r"Caused by|\w(Exception|Error): \w",
    re.I,
)
_VAGUE = re.compile(
    r"connection refused|timed? ?out|deadline exceeded|not (yet )?(ready|available|running)|unavailable|"
    r"exit (status|code) \d+\W*$|after \d+ (retries|attempts)|(probe|health ?check) failed",
    re.I,
)
_TRACE = re.compile(
    r"^(?:goroutine \d|at |File \"|Traceback|\S+\.go:\d+|[\w.-]+/[\w./*()\[\]-]+$|\.\.\. \d+ (?:more|common)|"
    r"[\w./*()-]+\(.*\)$|exit status \d|Usage:|Use \"|--?\w)"
    r"|^\W*(?:ERROR\W*)?(?:\[[\w-]+\] )*Aborting\W*$|[Ss]hutdown complete|is shut down"
)
_GOODBYE = re.compile(
    r"\b(stop(ping|ped)|clos(ing|ed)|shut(ting)? ?down|exit(ing|ed)|terminat(ing|ed)|aborting|halting|bye)\b", re.I
)
_WAITS = re.compile(
    r"\bwait(s|ing)?\b|\b(can ?not|can't|could not|unable to|will not|won't|should not)\b|\bstill\b|\bnot yet\b|"
    r"(\bnot|n't) (\w+ )?(ready|safe|healthy|done|finished|complete|up.to.date|in sync|reached|running)|"
    r"postpon|deferr|delaying|blocked|holding|refusing|in progress|\bis (evict|drain|decommission|migrat)",
    re.I,
)
_PUTS_OFF = re.compile(r"skip|requeu|re-?try|pending|until|paused|ignor|required|needs? to", re.I)
_IDLES = re.compile(r"\bnext\b|\bschedule|leader lease|caches? to sync|for (new )?(events|changes|connections)", re.I)
_CHANGE = re.compile(
    r"upgrad|\broll|restart|scal(e|ing)|decommission|drain|evict|switchover|failover|rebalanc|migrat", re.I
)


@functools.lru_cache(maxsize=5000)
def weight_of(message: str) -> Weight:
    for pattern, weight in ((_ROUTINE, Weight.ROUTINE), (_SPECIFIC, Weight.SPECIFIC), (_VAGUE, Weight.VAGUE)):
        if pattern.search(message):
            return weight
    return Weight.PLAIN


def without_traces(parsed: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in parsed if not _is_trace(entry.message)]


@functools.lru_cache(maxsize=20_000)
def _is_trace(message: str) -> bool:
    return bool(_TRACE.search(message))


def is_goodbye(entry: Entry) -> bool:
    """A frame of a stack trace, or a step of an orderly shutdown."""
    return _is_trace(entry.message) or (entry.level < ERROR and bool(_GOODBYE.search(entry.message)))


def last_words(parsed: Sequence[Entry]) -> list[str]:
    """Up to two lines that say why a process ended, the likelier first. The last line is often just a goodbye."""
    said = without_traces(parsed[-200:]) or list(parsed[-1:])
    bad = [entry for entry in [entry for entry in said if not is_goodbye(entry)][-25:] if entry.level >= ERROR]
    if not bad:
        return [entry.message for entry in said[-1:]]

    def rank(entry: Entry) -> tuple[bool, bool, int]:
        weight = weight_of(entry.message)
        gives_reason = weight == Weight.SPECIFIC or not _GOODBYE.search(entry.message)
        return weight > Weight.ROUTINE, gives_reason, entry.level

    first = max(reversed(bad), key=rank).message
    others = [entry.message for entry in reversed(bad) if entry.message != first]
    return [first, *sorted(others, key=weight_of, reverse=True)[:1]]


def most_telling(parsed: Sequence[Entry], lowest: int = ERROR) -> list[Template]:
    """The specific before the routine, then what is repeated, then the latest."""
    templates = fold(without_traces(parsed), lowest)
    return sorted(templates, key=lambda t: (weight_of(t.example), t.count > 1, t.last_index), reverse=True)


def goes_on(template: Template, parsed: Sequence[Entry], now: float) -> bool:
    """An error that stopped is history, however often it came."""
    if template.count < REPEATS:
        return False
    spacing = (template.last_index + 1) / template.count
    if template.first is None or template.last is None:
        return len(parsed) - 1 - template.last_index <= max(3 * spacing, 3)
    # Controllers back off, up to twice as long as everything before.
    is_last_word = all(entry.level > INFO for entry in parsed[template.last_index :])
    backed_off = template.span if is_last_word and template.count < 25 else 0
    patience = max(4 * template.span / (template.count - 1), 15, backed_off)
    later = len(parsed) - template.last_index
    # A busy operator says much between two tries, and of a long log's earlier lines only a few are kept.
    is_not_due = later > _BUSY_LINES and now - template.last <= patience / 2
    moved_on = not is_last_word and later > 10 + 5 * spacing and not is_not_due
    return now - template.last <= patience and not moved_on


def unanswered(parsed: Sequence[Entry]) -> dict[str, Template]:
    """By resource, a repeated error that is the last word about it, though the log goes on to name others."""
    errors: dict[str, list[Entry]] = {}
    last_named = ""
    for entry in parsed:
        subject = subject_of(entry.text)
        if entry.level < ERROR:
            last_named = subject or last_named
            for name in errors.keys() & words_in(entry.text) if errors else ():
                del errors[name]
        elif subject:
            errors.setdefault(subject, []).append(entry)
            last_named = ""
    last = {name: max(fold(own), key=lambda template: template.last_index) for name, own in errors.items()}
    return {
        name: template
        for name, template in last.items()
        if last_named and template.count >= REPEATS and weight_of(template.example) > Weight.VAGUE
    }


def waiting_lines(parsed: Sequence[Entry], now: float, *, for_a_change: bool = False) -> list[Template]:
    """What a process still says that it waits for, at any level. One that gives a reason comes first."""
    found = [
        template
        for template in fold(parsed, INFO)
        if (says_wait(template) or (not for_a_change and _PUTS_OFF.search(template.example)))
        and (not for_a_change or _CHANGE.search(template.example))
        and not _IDLES.search(template.example)
        and weight_of(template.example) > Weight.ROUTINE
        and goes_on(template, parsed, now)
    ]
    return sorted(found, key=lambda t: (says_wait(t), t.level >= WARNING, len(t.example)), reverse=True)


def says_wait(template: Template) -> bool:
    return bool(_WAITS.search(template.example))
