"""Turns what users attach to bug reports into one snapshot, and keeps count of what it did not understand."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from seatrial.diagnose.logs import entries
from seatrial.diagnose.text import inferences, log_owners
from seatrial.diagnose.text.blocks import Block, Form, blocks_of, without_colour
from seatrial.diagnose.text.described import read_description
from seatrial.diagnose.text.documents import Documents, past_times, supply_kinds
from seatrial.diagnose.text.events import read_events
from seatrial.diagnose.text.log_lines import TAIL, log_lines, looks_logged
from seatrial.diagnose.text.log_owners import Log
from seatrial.diagnose.text.sketches import Detail, Sketches
from seatrial.diagnose.text.tables import read_table
from seatrial.model.errors import UsageError
from seatrial.model.objects import Ref
from seatrial.model.snapshot import LogSource, Snapshot

_STRUCTURED = (".json", ".yaml", ".yml")
_LOG_BLOCK = re.compile(
    r"^==== START logs for container (\S+) of pod (\S+)/(\S+) ====\n(.*?)(?:==== END logs for container \1 [^\n]*\n?|"
    r"\Z)",
    re.M | re.S,
)
_MTIME_TRUSTED_FOR = 15 * 60
_OTHER_ZONE = 3000
"""A log that is further ahead of the objects is in another time zone."""


class Reading(NamedTuple):
    snapshot: Snapshot
    details: Mapping[Ref, Detail]
    """Of the objects that the input shows only in part."""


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
        return Reading(dataclasses.replace(rough, logs=logs, complete=frozenset(complete)), sketches.details)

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
                self._add_log(Log(name, log_lines(_end_of(lines)), LogSource(namespace, pod, container)))
            text = _LOG_BLOCK.sub("", text)
        text = text.replace("***HIDDEN***", "HIDDEN")  # troubleshoot.sh's mask, which YAML takes for an alias
        path = PurePosixPath(name)
        if source := log_owners.source_of(name):
            self._add_log(Log(name, log_lines(_end_of(text)), source, previous="previous" in path.name))
        elif text.strip() and not self._add_json(name, text):
            blocks = list(blocks_of(text))
            if any(block.form not in (Form.LOG, Form.OTHER) or block.command.verb for block in blocks):
                self._add_mixed(name, blocks)
            else:
                self._add_plain(name, text, blocks)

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
        """A text with nothing of kubectl's in it."""
        path = PurePosixPath(name.lower())
        logged = [block for block in blocks if block.form == Form.LOG]
        is_json_log = bool(logged) and logged[0].number == 1
        if path.suffix in _STRUCTURED and not is_json_log:
            self._parse_and_add(name, text)
        elif ".log" in path.suffixes or re.search(r"(?<![a-z])logs?(?![a-z])", path.name):
            lines = [line for block in blocks for line in block.lines]
            self._add_lines(name, lines, hints=log_owners.words_of(name), previous="previous" in path.name)
            if not any(map(looks_logged, lines[-TAIL:])) and not logged:
                self.passed_over.append(f"the format of {name}, whose lines have neither a time nor a level")
        elif logged:
            self._add_mixed(name, blocks)
        elif re.search(r"""^\W{0,12}(?:apiVersion|kind)["']?\s*:""", text[:2000], re.M):
            self._parse_and_add(name, text)
        elif blocks:
            self.passed_over.append(name)

    def _add_mixed(self, name: str, blocks: list[Block]) -> None:
        unread: list[Block] = []
        several_logs = sum(block.form == Form.LOG for block in blocks) > 1
        for before, block in zip([None, *blocks], blocks, strict=False):
            if block.form == Form.LOG:
                title = f"{name}:{block.number}" if several_logs else name
                above = before.lines[-1][-300:] if before and before.form == Form.OTHER else ""
                hints = re.findall(r"[a-z0-9][a-z0-9.-]*[a-z0-9]", above) or log_owners.words_of(name)
                self._add_lines(title, block.lines, block=block, hints=hints)
            elif not self._add_block(name, block):
                unread.append(block)
        if unread:
            count = sum(len(block.lines) for block in unread)
            places = ", ".join(str(block.number) for block in unread[:5]) + (", ..." if unread[5:] else "")
            self.passed_over.append(f"{count} line{'s' * (count > 1)} of {name} (from line {places})")

    def _add_block(self, name: str, block: Block) -> bool:
        """False if it is not understood."""
        form, _, lines, command = block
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

    def _add_lines(
        self, title: str, lines: list[str], *, hints: list[str], block: Block | None = None, previous: bool = False
    ) -> None:
        command = block.command if block else None
        for (pod, container), own in log_owners.by_prefix(lines[-10 * TAIL :]).items():
            if pod:
                log = Log(pod, log_lines(own), LogSource(command.namespace if command else "", pod, container))
            elif command and command.verb == "logs":
                log = log_owners.asked_for(title, log_lines(own), command)
            else:
                log = Log(title, log_lines(own), previous=previous, hints=hints, is_pasted=bool(block))
            self._add_log(log)

    def _add_log(self, log: Log) -> None:
        self._logs.append(log)
        self.has_read = True


def _end_of(text: str) -> list[str]:
    return [without_colour(line) for line in text.rsplit("\n", TAIL + 1)[-TAIL - 1 :]]
