"""Reads log lines in any of the usual formats, and folds repeats into templates."""

import contextlib
import functools
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from seatrial.model.objects import parse_time
from seatrial.model.snapshot import LogLine

INFO, WARNING, ERROR, FATAL = range(4)

_LEVELS = {"trace": INFO, "debug": INFO, "info": INFO, "notice": INFO, "note": INFO, "log": INFO, "system": INFO}
_LEVELS |= {"warn": WARNING, "warning": WARNING, "err": ERROR, "error": ERROR, "severe": ERROR}
_LEVELS |= {"fatal": FATAL, "panic": FATAL, "dpanic": FATAL, "critical": FATAL, "crit": FATAL}
_LEVELS |= {"i": INFO, "w": WARNING, "e": ERROR, "f": FATAL}
_KLOG = re.compile(r"([IWEF])(\d\d)(\d\d) (\d\d:\d\d:\d\d)(\.\d+)? +\d+ \S+\] ?(.*)")
_STAMP = re.compile(r"\[?(\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?) ?(Z|UTC|GMT|[-+]\d\d:?\d\d)?\]?\s*")
_LEVEL_WORD = re.compile(
    r"(?:^|[\s\[])(TRACE|DEBUG|INFO|NOTICE|LOG|WARN|WARNING|ERROR|SEVERE|FATAL|D?PANIC|CRITICAL)(?=[\s\]:])"
    r"|\[(Note|System|Warning|[Ee]rror|info|warn|crit)\]|^(panic|[Ff]atal|[Ee]rror)\b"
)
_PAIR = re.compile(r'([\w.]+)=("(?:[^"\\]|\\.)*"|\S*)')
_SOUNDS_BAD = re.compile(
    r"\b(?:errors?|fail(?:ed|ure|s)?|cannot|can't|could not|couldn't|unable|denied|refused|invalid|unknown|forbidden|"
    r"no such|not found|no space|unrecognized|unsupported|not permitted|corrupt\w*|\w+Error|\w*Exception)\b",
    re.I,
)
_VARIABLE = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|(?<=-)[a-z0-9]{8,10}-[a-z0-9]{5}\b|\b[0-9a-f]{7,}\b|\d+")
_LONGEST = 2000


class Entry(NamedTuple):
    level: int
    message: str
    time: float | None


@dataclass
class Template:
    """Lines that differ only in numbers, addresses and ids."""

    example: str
    level: int
    count: int
    first: float | None
    last: float | None
    last_index: int


def clip(text: str, width: int) -> str:
    """Both ends stay: a wrapped error has its cause last."""
    return text if len(text) <= width else f"{text[: width * 3 // 5]} ... {text[-(width * 2 // 5 - 5) :]}"


def template_of(message: str) -> str:
    return _VARIABLE.sub("#", message)


def message_of(text: str) -> str:
    return parse(text).message


@functools.lru_cache(maxsize=20_000)
def parse(text: str, year: int = 1970) -> Entry:
    """klog, JSON, logfmt, zap's console format, or plain text. klog has no year, so the caller gives one."""
    text = text.strip()
    if text.startswith("{") and (entry := _from_json(text)):
        return entry
    text = text[:_LONGEST]
    if klog := _KLOG.match(text):
        moment = parse_time(f"{year:04}-{klog[2]}-{klog[3]}T{klog[4]}{klog[5] or ''}")
        return Entry(_LEVELS[klog[1].lower()], klog[6], moment)
    if re.search(r"(?:^| )(?:level|lvl)=", text):
        return _from_fields({key: value.strip('"').replace('\\"', '"') for key, value in _PAIR.findall(text)}, text)
    moment = None
    if stamp := _STAMP.match(text):
        zone = "" if stamp[2] in (None, "UTC", "GMT") else stamp[2]
        moment, text = parse_time(stamp[1].replace("/", "-") + zone), text[stamp.end() :]
    if word := _LEVEL_WORD.search(text[:80]):
        return Entry(_LEVELS[next(filter(None, word.groups())).lower()], _from_console(text), moment)
    return Entry(ERROR if _SOUNDS_BAD.search(text) else INFO, text, moment)


def _from_json(text: str) -> Entry | None:
    with contextlib.suppress(ValueError, RecursionError):
        fields = json.loads(text)
        record = fields.get("record")  # a database's own line, wrapped by its instance manager
        if isinstance(record, dict) and "message" in record:
            fields |= {"level": record.get("error_severity", ""), "msg": record["message"]}
        return _from_fields(fields, text)
    return None


def _from_fields(fields: dict[str, object], text: str) -> Entry:
    def first(*keys: str) -> object:
        return next((fields[key] for key in keys if fields.get(key)), "")

    message = ": ".join(str(part) for part in (first("msg", "message"), first("error", "err")) if part) or text
    stated = _LEVELS.get(str(first("level", "lvl", "severity", "levelname", "s")).lower())
    level = stated if stated is not None else ERROR if first("error", "err") else INFO
    stamp = first("ts", "time", "timestamp", "@timestamp")
    moment = float(stamp) if isinstance(stamp, int | float) and 1e9 < stamp < 1e10 else parse_time(stamp)
    return Entry(level, " ".join(message[:_LONGEST].split()), moment)


def _from_console(text: str) -> str:
    """zap ends a line with its context as JSON, of which only the error is worth reading."""
    head, tab, context = text.rpartition("\t")
    if tab and context.startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            error = json.loads(context).get("error")
            text = f"{head}: {error}" if error else head
    return " ".join(text.split())


def entries(lines: Iterable[LogLine], now: float) -> list[Entry]:
    """The kubelet's time is preferred: a line's own may be in any zone."""
    year = datetime.fromtimestamp(now, UTC).year
    parsed = ((line, parse(line.text, year)) for line in lines if line.text.strip())
    return [entry if line.time is None else entry._replace(time=line.time) for line, entry in parsed]


def fold(parsed: Sequence[Entry], lowest: int = ERROR) -> list[Template]:
    """Most frequent first."""
    templates: dict[str, Template] = {}
    for index, entry in enumerate(parsed):
        if entry.level >= lowest:
            found = templates.setdefault(template_of(entry.message), Template("", entry.level, 0, entry.time, None, 0))
            found.example, found.last, found.last_index = entry.message, entry.time, index
            found.count += 1
    return sorted(templates.values(), key=lambda template: -template.count)


_NOISE = re.compile(
    r"^(?:goroutine \d|\s*at |\s*File \"|Traceback|\S+\.go:\d+|"
    r"[\w./*()-]+\(.*\)$|exit status \d|Usage:|Use \"|\s*--?\w)"
    r"|^\W*(?:ERROR\W*)?(?:\[[\w-]+\] )*Aborting\W*$|[Ss]hutdown complete|is shut down"
)


def last_words(parsed: Sequence[Entry]) -> list[str]:
    """Up to two lines that say why a process ended, the likelier first. The last line is often just a goodbye."""
    candidates = [entry for entry in parsed[-200:] if not _NOISE.search(entry.message)] or list(parsed[-1:])
    bad = [entry for entry in candidates[-25:] if entry.level >= ERROR]
    if not bad:
        return [entry.message for entry in candidates[-1:]]
    worst = [entry.message for entry in bad if entry.level == max(entry.level for entry in bad)]
    others = [entry.message for entry in bad if entry.message != worst[-1]]
    return [worst[-1], *others[-1:]]
