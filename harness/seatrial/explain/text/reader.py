"""Turns what users attach to bug reports into one snapshot, and keeps count of what it did not understand."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from seatrial.diagnose.logs import SOUNDS_BAD, entries
from seatrial.explain.text import inferences, log_owners
from seatrial.explain.text.blocks import Block, Form, blocks_of, without_colour
from seatrial.explain.text.commands import Command
from seatrial.explain.text.described import read_description
from seatrial.explain.text.documents import Documents, past_times, supply_kinds
from seatrial.explain.text.events import read_events
from seatrial.explain.text.log_lines import is_sentence
from seatrial.explain.text.log_owners import Log
from seatrial.explain.text.long_logs import MOST_ERRORS, condensed
from seatrial.explain.text.quotes import Quote, is_report, quotes_its_trouble, set_apart
from seatrial.explain.text.sketches import Detail, Sketches
from seatrial.explain.text.tables import read_table
from seatrial.model.errors import UsageError
from seatrial.model.objects import Ref
from seatrial.model.snapshot import LogLine, LogSource, Snapshot
from seatrial.model.wording import counted

_DOCUMENT = re.compile(r"""\A\s*(?:\{|\[\s*[\[{"\]])|^\W{0,12}(?:apiVersion|kind|metadata)["']?\s*:""", re.M)
_INTRODUCES_A_LOG = re.compile(r"^#|\blogs?\b", re.I)
_LOG_BLOCK = re.compile(
    r"^==== START logs for container (\S+) of pod (\S+)/(\S+) ====\n(.*?)(?:==== END logs for container \1 [^\n]*\n?|"
    r"\Z)",
    re.M | re.S,
)
_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*[a-z0-9]")
_MTIME_TRUSTED_FOR = 15 * 60
_OTHER_ZONE = 3000
"""A log that is further ahead of the objects is in another time zone."""


class Reading(NamedTuple):
    snapshot: Snapshot
    details: Mapping[Ref, Detail]
    """Of the objects that the input shows only in part."""
    quotes: list[Quote] | None
    """What the author of a report has picked out: logs, and output that nothing else could read. None if no report."""


class Reader:
    """Feed it files, then ask for the reading."""

    def __init__(self, parse: Callable[[str, str], list[Any]]) -> None:
        """`parse` gives the documents of a YAML or JSON text, or raises UsageError."""
        self.damaged: list[str] = []
        self.passed_over: list[str] = []
        self.has_read = False
        self._parse = parse
        self._documents, self._sketches = Documents(), Sketches()
        self._logs: list[Log] = []
        self._quotes: list[Quote] | None = None
        self._unread: list[Block] = []
        self._modified = 0.0

    def add(self, name: str, text: str, modified: float) -> None:
        had_read, self.has_read = self.has_read, False
        self._add(name, text)
        if self.has_read:
            self._modified = max(self._modified, modified)
        self.has_read |= had_read

    def reading(self) -> Reading:
        documents, sketches = self._documents, self._sketches
        whole = [ref for _, ref in documents.objects]
        sketches.join(whole)
        now, is_exact = self._moment()
        exact = list(documents.events.values())
        sketches.settle(now, exact, whole, documents.complete)
        told = {(event.about, event.reason, event.message) for event in exact}
        rough = Snapshot(
            now=now,
            now_is_exact=is_exact,
            objects=[*documents.objects.values(), *sketches.objects.values()],
            events=exact + [e for e in sketches.events if (e.about, e.reason, e.message) not in told],
        )
        inferences.infer(rough, sketches.details)
        complete = documents.complete | inferences.complete_kinds(rough, sketches.details, sketches.listed)
        complete.discard(("Pod", ""))  # which would disown every log that has no pod
        logs = log_owners.tied(self._logs, rough)
        snapshot = dataclasses.replace(rough, logs=logs, complete=frozenset(complete))
        return Reading(snapshot, sketches.details, self._quotes)

    def _moment(self) -> tuple[float, bool]:
        """When the input was taken, and whether that is sure."""
        documents, sketches = self._documents, self._sketches
        times = [event.last for event in documents.events.values()]
        times += [moment for obj in documents.objects.values() for moment in past_times(obj)]
        if printed := sketches.printed_at():
            return max([printed, *times]), True
        latest = max([0.0, *times, *(moment for obj in sketches.objects.values() for moment in past_times(obj))])
        # klog lines have no year, so they can only be read against the other times.
        logged = (entry.time or 0 for log in self._logs for entry in entries(log.lines[-5:], latest or self._modified))
        limit = latest + _OTHER_ZONE if latest and (documents.objects or sketches.objects) else float("inf")
        only_ages = not latest and not documents.objects and bool(sketches.objects or sketches.events)
        latest = max([latest, *(moment for moment in logged if moment < limit)])
        # Copying a file changes its time, so that counts only if it is close to the times inside.
        if documents.objects and 0 <= self._modified - latest + 1 <= _MTIME_TRUSTED_FOR:
            return max(self._modified, latest), True
        has_ages = only_ages and all(detail == Detail.ROW for detail in sketches.details.values())
        return latest or self._modified, has_ages and not self._logs

    def _add(self, name: str, text: str) -> None:
        if "==== START logs for container " in text:  # without --output-directory, logs lie between the lists
            for container, namespace, pod, lines in _LOG_BLOCK.findall(text):
                self._add_log(Log(name, self._read_log(name, _lines_of(lines)), LogSource(namespace, pod, container)))
            text = _LOG_BLOCK.sub("", text)
        text = text.replace("***HIDDEN***", "HIDDEN")  # troubleshoot.sh's mask, which YAML takes for an alias
        if source := log_owners.source_of(name):
            self._add_log(Log(name, self._read_log(name, _lines_of(text)), source, previous=_is_previous(name)))
        elif text.strip() and not self._add_json(name, text):
            blocks, before, self._unread = list(blocks_of(text)), len(self._logs), []
            if any(it.form not in (Form.LOG, Form.OTHER) or it.command.verb or it.is_fenced for it in blocks):
                self._add_mixed(name, blocks)
            else:
                self._add_plain(name, text, blocks)
            if is_report(text, blocks):
                self._add_quotes(name, self._logs[before:])

    def _add_quotes(self, name: str, logs: list[Log]) -> None:
        pieces = [Quote(f"{name}:{it.number}", lines) for it in self._unread if (lines := set_apart(it))]
        self._quotes = [*(self._quotes or ()), *(Quote(log.title, log.lines, is_log=True) for log in logs), *pieces]
        self.has_read |= bool(pieces)

    def _add_json(self, name: str, text: str) -> bool:
        """False unless the text is JSON from end to end. This spares a large dump the look at each line."""
        start = text[:2000].lstrip()
        if not re.match(r'\[?\s*\{\s*"(?:apiVersion|kind|items|metadata)"', start) or text.rstrip()[-1] not in "}]":
            return False
        try:
            documents = self._parse(text, name)
        except UsageError:
            return False
        return self._add_documents(name, documents)

    def _add_plain(self, name: str, text: str, blocks: list[Block]) -> None:
        """A text with nothing of kubectl's in it. Only its content tells what it is."""
        logged = [index for index, block in enumerate(blocks) if block.form == Form.LOG]
        if not logged and is_report(text, blocks) and all(map(quotes_its_trouble, blocks)):
            self._add_mixed(name, blocks)
        elif not logged:
            self._add_unmarked(name, text, [line for block in blocks for line in block.lines])
        elif logged[0] and _DOCUMENT.match(blocks[0].lines[0]):
            self._parse_and_add(name, text)
        elif "```" in text or any(_INTRODUCES_A_LOG.search(blocks[index - 1].lines[-1]) for index in logged[1:]):
            self._add_mixed(name, blocks)
        else:  # one log, of which banners and messages of scripts are a part
            last = blocks[logged[-1]]
            begin = logged[0] if is_sentence(blocks[0].lines[-1]) else 0
            end = len(blocks) if not any(is_sentence(line) for line in blocks[-1].lines) else logged[-1] + 1
            whole = last._replace(lines=[line for block in blocks[begin:end] for line in block.lines])
            self._add_mixed(name, [*blocks[:begin], whole, *blocks[end:]])

    def _add_unmarked(self, name: str, text: str, lines: list[str]) -> None:
        said = [line for line in lines if not is_sentence(line)]
        if _DOCUMENT.search(text[:2000]):
            self._parse_and_add(name, text)
        elif any(map(SOUNDS_BAD.search, said)):
            self._add_lines(name, name, lines, Command(), [])
            self.passed_over.append(f"the format of {name}, whose lines have neither a time nor a level")
        elif lines:
            log = Log(name, condensed(lines)[0], previous=_is_previous(name), hints=log_owners.words_of(name))
            self._logs += [log._replace(is_doubtful=True)] if said else []
            self.passed_over.append(name)

    def _add_mixed(self, name: str, blocks: list[Block]) -> None:
        unread: list[Block] = []
        several_logs = sum(block.form == Form.LOG for block in blocks) > 1
        for before, block in zip([None, *blocks], blocks, strict=False):
            if block.form == Form.LOG:
                title = f"{name}:{block.number}" if several_logs else name
                above = before.lines[-1][-300:] if before and before.form == Form.OTHER else ""
                self._add_lines(name, title, block.lines, block.command, _NAME.findall(above))
            elif not self._add_block(name, block):
                unread.append(block)
        self._unread += unread
        if unread:
            count = sum(len(block.lines) for block in unread)
            places = ", ".join(str(block.number) for block in unread[:5]) + (", ..." if unread[5:] else "")
            self.passed_over.append(f"{counted(count, 'line')} of {name} (from line {places})")

    def _add_block(self, name: str, block: Block) -> bool:
        """False if it is not understood."""
        form, _, lines, command, _ = block
        if form == Form.DOCUMENT:
            return self._add_document(name, block)
        if form == Form.DESCRIPTION:
            split = max((index for index, line in enumerate(lines) if line.startswith("Events:")), default=len(lines))
            if not (obj := read_description(lines, command)):
                return False
            events = list(read_events(lines[split:], command, Ref.of(obj)))
            self._sketches.add(Detail.DESCRIPTION, [obj], events, command)
        elif form == Form.TABLE and (objects := read_table(lines, command)):
            self._sketches.add(Detail.ROW, objects, [], command)
        elif form == Form.EVENTS and (events := list(read_events(lines, command))):
            self._sketches.add(Detail.EVENTS, [], events, command)
        elif form == Form.EMPTY_LIST:
            self._sketches.add(Detail.ROW, [], [], command)
        else:
            return False
        self.has_read = True
        return True

    def _add_document(self, name: str, block: Block) -> bool:
        text = "\n".join(block.lines)
        try:
            documents = self._parse(text, name)
        except UsageError:
            if len(self.damaged) > 20:
                return False
            self._unread.append(block)
            self._parse_and_add(name, "\n" * (block.number - 1) + text)  # for an error with the file's own line numbers
            return True
        return self._add_documents(
            name, documents, is_narrowed=block.command.verb == "get" and not block.command.lists_all
        )

    def _parse_and_add(self, name: str, text: str) -> None:
        try:
            documents = self._parse(text, name)
        except UsageError as error:
            self.damaged.append(str(error))
            return
        if not self._add_documents(name, documents) and any(documents):
            self.passed_over.append(name)

    def _add_documents(self, name: str, documents: list[Any], *, is_narrowed: bool = False) -> bool:
        supply_kinds(documents, name)
        added = list(self._documents.add(documents, PurePosixPath(name).parent.name, is_narrowed=is_narrowed))
        if any(added) and (others := added.count(False)):
            self.passed_over.append(f"{others} of the items in {name}, for lack of a kind or a metadata.name")
        self.has_read |= any(added)
        return any(added)

    def _add_lines(self, name: str, title: str, lines: list[str], command: Command, above: list[str]) -> None:
        for (pod, container), own in log_owners.by_prefix(lines).items():
            read = self._read_log(title, own)
            if pod:
                log = Log(pod, read, LogSource(command.namespace, pod, container))
            elif command.verb == "logs":
                log = log_owners.asked_for(title, read, command)
            else:
                hints = log_owners.words_of(name)
                log = Log(title, read, previous=_is_previous(name), hints=hints, above=above, is_nameless=True)
            self._add_log(log)

    def _read_log(self, title: str, lines: list[str]) -> list[LogLine]:
        read, has_every_error = condensed(lines)
        if not has_every_error:
            self.passed_over.append(f"the earliest errors of {title}, which has {MOST_ERRORS} or more different ones")
        return read

    def _add_log(self, log: Log) -> None:
        self._logs.append(log)
        self.has_read = True


def _lines_of(text: str) -> list[str]:
    return without_colour(text).split("\n")


def _is_previous(name: str) -> bool:
    return "previous" in PurePosixPath(name).name
