"""What a log shows to be wrong still: trouble that is repeated, or was never taken back, and what is waited for."""

import re
from collections.abc import Sequence

from seatrial.diagnose.logs import ERROR, INFO, SOUNDS_BAD, WARNING, Entry, Template, fold, subject_of, words_in
from seatrial.diagnose.passages import Weight, weight_of

REPEATS = 3
_BUSY_LINES = 1000
_WAITS = re.compile(
    r"\bwait(s|ing)?\b|\b(can ?not|can't|could not|unable to|will not|won't|should not)\b|\bstill\b|\bnot yet\b|"
    r"(\bnot|n't) (\w+ )?(ready|safe|healthy|done|finished|complete|up.to.date|in sync|reached|running)|"
    r"postpon|deferr|delaying|blocked|holding|refusing|in progress|\bis (evict|drain|decommission|migrat)",
    re.I,
)
_IDLES = re.compile(r"\bnext\b|\bschedule|leader lease|caches? to sync|for (new )?(events|changes|connections)", re.I)
_BEGINS = re.compile(r"\balarm\b|will be (\w+ )?(blocked|rejected|read.only)", re.I)
_ENDS = re.compile(r"\b(cleared|disarm|resolved|releas|resum|no longer|unblock)", re.I)


def is_complaint(line: Template) -> bool:
    """Databases, and the managers that pass their output on, log trouble at any level."""
    return line.level >= ERROR or (weight_of(line.example) == Weight.SPECIFIC and bool(SOUNDS_BAD.search(line.example)))


def most_telling(lines: Sequence[Template]) -> list[Template]:
    """The specific before the vague, then the graver, then the latest."""
    ranked = sorted(lines, key=lambda line: (weight_of(line.example), line.level, line.last_index), reverse=True)
    return [line for line in ranked if weight_of(line.example) > Weight.NOISE]


def repeated(log: Sequence[Entry], now: float) -> list[Template]:
    """The complaints that go on."""
    return most_telling([line for line in fold(log, INFO) if goes_on(line, log, now) and is_complaint(line)])


def goes_on(template: Template, log: Sequence[Entry], now: float) -> bool:
    """An error that stopped is history, however often it came."""
    if template.count < REPEATS:
        return False
    spacing = (template.last_index + 1) / template.count
    if template.first is None or template.last is None:
        return len(log) - 1 - template.last_index <= max(3 * spacing, 3)
    # Controllers back off, up to twice as long as everything before.
    is_last_word = all(entry.level > INFO for entry in log[template.last_index :])
    backed_off = template.span if is_last_word and template.count < 25 else 0
    patience = max(4 * template.span / (template.count - 1), 15, backed_off)
    later = len(log) - template.last_index
    # A busy operator says much between two tries, and of a long log's earlier lines only a few are kept.
    is_not_due = later > _BUSY_LINES and now - template.last <= patience / 2
    moved_on = not is_last_word and later > 10 + 5 * spacing and not is_not_due
    return now - template.last <= patience and not moved_on


def uncleared(log: Sequence[Entry]) -> list[Template]:
    """Warnings that announce a lasting state, which no later line with one of their words has ended."""
    raised: list[Entry] = []
    for entry in log:
        if raised and _ENDS.search(entry.message):
            ended = {word for word in words_in(entry.message) if word.islower() and len(word) > 4}
            raised = [begun for begun in raised if ended.isdisjoint(words_in(begun.message) - {"warning", "error"})]
        elif entry.level >= WARNING and _BEGINS.search(entry.message) and not _ENDS.search(entry.message):
            raised.append(entry)
    return fold(raised, WARNING)


def unanswered(log: Sequence[Entry]) -> dict[str, Template]:
    """By resource, a repeated error that is the last word about it, though the log goes on to name others."""
    errors: dict[str, list[Entry]] = {}
    last_named = ""
    for entry in log:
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


def waiting_lines(log: Sequence[Entry], now: float) -> list[Template]:
    """What a process still says that it waits for, at any level. The longer line is likelier to give a reason."""
    found = [
        line
        for line in fold(log, INFO)
        if goes_on(line, log, now)
        and _WAITS.search(line.example)
        and not _IDLES.search(line.example)
        and weight_of(line.example) > Weight.ROUTINE
    ]
    return sorted(found, key=lambda line: (line.level >= WARNING, len(line.example)), reverse=True)


def grievances(log: Sequence[Entry], now: float) -> list[Template]:
    """All that a running process holds against its lot, the most telling first."""
    complaints = [line for line in repeated(log, now) if weight_of(line.example) > Weight.ROUTINE]
    return list({line.example: line for line in [*complaints, *uncleared(log), *waiting_lines(log, now)]}.values())
