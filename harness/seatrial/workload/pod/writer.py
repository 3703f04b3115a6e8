"""Runs the writers and readers that the latest order asks for.

Each client is a process, so that a timer can end any call, and a user's client file need not be safe for threads.
"""

import functools
import itertools
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from typing import Any

from seatrial.workload.pod.ledger import LEDGERS, current_order, note, now
from seatrial.workload.pod.session import EDITS, Session, client_file

IDS_PER_STREAM = 10_000_000
"""Each start of a writer begins a new range, so an id is never used twice even if the ledger lost its tail."""
SERVICE = ""
"""In place of a member's name, for a read through the Service."""
RECONNECTING, KEEPING, EXAMINER = "nwx"
"""The first letter of a writer's name: it connects anew every second, keeps its connection, or writes at the end."""
_RECONNECT_EVERY = 1.0
_EDIT_EVERY = 0.2


def keep_writing(name: str, stream: int) -> None:
    session, first = Session(), stream * IDS_PER_STREAM + 1
    for number in range(first, first + IDS_PER_STREAM - 1):
        if not (order := current_order())["writers"]:
            break
        if name[0] == RECONNECTING and time.monotonic() > session.connected_at + _RECONNECT_EVERY:
            session.reconnect()
        start = now()
        outcome, member, error = session.write(number)
        end = now()
        note(outcome, name, start, end, member, number, error)
        pace = 0.2 if error else 0 if number < first + order["burst"] else order["interval"]
        time.sleep(max(start + pace - end, 0))
    session.reconnect()


def keep_editing(stream: int) -> None:
    """A row is left alone after an edit that failed, so that at most one of its edits is in doubt."""
    session, row = Session(), stream * IDS_PER_STREAM
    while current_order()["writers"]:
        row += 1
        for stage in range(1, row % len(EDITS) + 2):
            start = now()
            outcome, member, error = session.write(row, stage)
            note("M", outcome, start, now(), member, row, stage, error)
            if error:
                break
        time.sleep(_EDIT_EVERY)
    session.reconnect()


def keep_reading(member: str, address: str) -> None:
    session = Session(address)
    session.target.timeout *= 3
    while True:
        start, end, *result = session.read()
        note("G", member, start, end, *result)
        # A long table is read less often, so that the readers do not become the load.
        time.sleep(1 if result[-1] else min(max(1, 20 * (end - start)), 5))


def new_stream() -> int:
    first = int(os.environ.get("FIRST_STREAM", "0"))
    stream = first + len(list(LEDGERS.glob("stream-*")))
    (LEDGERS / f"stream-{stream}").touch()
    os.fsync(folder := os.open(LEDGERS, os.O_RDONLY))
    os.close(folder)
    return stream


def forked(work: Callable[..., None], *arguments: object) -> Any:
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    process.start()
    return process


def run_clients() -> None:
    """Until the order says to stop. A client that dies is started again."""
    client_file()
    writers: dict[str, Any] = {}
    readers: dict[tuple[str, str], Any] = {}

    with (LEDGERS / "ledger").open("ab", buffering=0) as ledger:
        ledger.write(b"\n")  # ends a line that a power cut tore
        note("S", now())
        for turn in itertools.count():
            order = current_order()
            wanted = {(SERVICE, ""), *order["members"].items()} if order["writers"] else set()
            for gone in [key for key, process in readers.items() if key not in wanted or not process.is_alive()]:
                readers[gone].kill()
                readers.pop(gone).join()
            if not order["writers"]:
                break
            readers |= {key: forked(keep_reading, *key) for key in wanted - readers.keys()}
            work: dict[str, Callable[..., None]] = {"edits": keep_editing} if order.get("has_schema") else {}
            for index in range(order["writers"]):
                name = f"{KEEPING if index % 2 else RECONNECTING}{index + 1}"
                work[name] = functools.partial(keep_writing, name)
            for name, task in work.items():
                if name not in writers or not writers[name].is_alive():
                    writers[name] = forked(task, new_stream())
            if turn % 10 == 0:
                os.fsync(ledger.fileno())
            time.sleep(0.1)
    for process in writers.values():
        process.join()
    note("E", now())


def follow_orders() -> None:
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    while True:
        if current_order()["writers"]:
            (LEDGERS / "busy").touch()
            run_clients()
        (LEDGERS / "busy").unlink(missing_ok=True)
        time.sleep(0.1)
