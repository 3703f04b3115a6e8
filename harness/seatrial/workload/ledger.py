"""The stored form of a history. docs/reference/formats.md describes it."""

from typing import Any

from pydantic_core import from_json  # a third of the cost of json.loads

from seatrial.workload.history import ACKNOWLEDGED, REJECTED, UNKNOWN, Edit, History, Read, Write
from seatrial.workload.ids import Ids

FORMAT_VERSION = 3
HEADER = f"seatrial-ledger {FORMAT_VERSION}\n"


def add_line(history: History, line: str) -> None:
    """Of any version. One that a power cut tore is skipped."""
    try:
        if not line.startswith("["):
            _add_version_1(history, line.rstrip("\n"))
            return
        entry = from_json(line)
        letter = entry[0]
        if letter in "SE":
            history.mark(entry[1], is_start=letter == "S")
            history.unfinished_runs += 1 if letter == "S" else -1
        elif letter in "GV":
            history.add_read(read_of(entry[1:]), in_survey=letter == "V")
        elif letter == "M":
            edit = Edit(*entry[1:])
            history.edits[edit.row].append(edit)
        elif letter == "D":
            history.schema = entry[2]
        else:
            history.add_write(entry)
    except (ValueError, IndexError):
        pass


def read_of(fields: list[Any]) -> Read:
    for place in (5, 6, 8):  # the ids, the altered and the repeated ones
        if place < len(fields) and fields[place] is not None:
            fields[place] = Ids.in_order(fields[place])
    return Read(*fields)


def _add_version_1(history: History, line: str) -> None:
    letter, number, stamp, *error = line.split(" ", 3)
    if stamp[-4] != ".":
        return
    if letter in (ACKNOWLEDGED, REJECTED, UNKNOWN):
        history.add_write(Write(letter, "w1", float(stamp), float(stamp), "", int(number), *error))
    else:
        history.mark(float(stamp), is_start=letter == "S")
