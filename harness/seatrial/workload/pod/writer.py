"""Writes one id after another and notes each outcome in a ledger. It never talks to the API server.

Run without arguments it writes; with arguments it answers one question of the harness.
"""

import contextlib
import importlib
import itertools
import json
import os
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

HERE = Path(__file__).parent
LEDGERS = Path(os.environ.get("LEDGERS", "/ledgers"))
IDS_PER_LIFE = 10_000_000
"""A restarted writer begins a new range, so an id is never used twice even if the ledger lost its tail."""
CHUNK = 4 << 20


class Overdue(BaseException):
    """Not an Exception, so that a driver cannot swallow it."""


@contextlib.contextmanager
def deadline(seconds: float) -> Iterator[None]:
    def ring(*_: object) -> None:
        raise Overdue(f"no answer in {seconds:g} s")

    signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def load() -> tuple[Any, SimpleNamespace]:
    packed, unpacked = HERE / "drivers.zip", LEDGERS / "drivers"
    if packed.exists() and not unpacked.exists():  # from a zip, Python would compile them anew for every question
        scratch = LEDGERS / f"drivers-{os.getpid()}"
        shutil.unpack_archive(packed, scratch)
        with contextlib.suppress(OSError):
            scratch.rename(unpacked)
    sys.path[:0] = [str(HERE), str(unpacked)]
    login = {"user": os.environ.get("DB_USER", ""), "password": os.environ.get("DB_PASSWORD", "")}
    return importlib.import_module("client"), SimpleNamespace(**json.loads(os.environ["TARGET"]), **login)


def describe(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:200]


def attempt(client: Any, target: SimpleNamespace, number: int) -> tuple[str, str]:
    """A for acknowledged, R for certainly not written, U for unknown; and the reason."""
    try:
        with deadline(target.timeout):
            client.write(target, number)
    except (Exception, Overdue) as error:
        target.connection = None
        rejected = isinstance(error, ConnectionRefusedError) or type(error).__name__ == "Rejected"
        return "R" if rejected else "U", describe(error)
    return "A", ""


def write_until_stopped() -> None:
    client, target = load()
    ledger = LEDGERS / "ledger"
    life = len(list(LEDGERS.glob("life-*")))
    with ledger.open("a", buffering=1) as file:
        (LEDGERS / f"life-{life}").touch()
        os.fsync(os.open(LEDGERS, os.O_RDONLY))
        file.write(f"\nS {life} {time.time():.3f}\n")
        last_reason, synced = "", 0.0
        for number in itertools.count(life * IDS_PER_LIFE + 1):
            if (LEDGERS / "stop").exists():
                break
            began = time.time()
            outcome, reason = attempt(client, target, number)
            news = f" {reason}" if reason and reason != last_reason else ""
            file.write(f"{outcome} {number} {time.time():.3f}{news}\n")
            last_reason = reason
            if began - synced > 1:
                os.fsync(file.fileno())
                synced = began
            time.sleep(max(began + (target.interval if outcome == "A" else 0.2) - time.time(), 0))
        file.write(f"E {life} {time.time():.3f}\n")


def as_ranges(numbers: list[int]) -> list[list[int]]:
    ranges: list[list[int]] = []
    for number in sorted(set(numbers)):
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    return ranges


def answer(question: str, argument: str = "") -> object:
    if question == "stop":
        (LEDGERS / "stop").touch()
        return None
    if question == "ledger":
        with contextlib.suppress(FileNotFoundError), (LEDGERS / "ledger").open("rb") as file:
            file.seek(int(argument))
            data = file.read(CHUNK)
            whole = data[: data.rfind(b"\n") + 1]
            more = len(data) == CHUNK
            return {"text": whole.decode(errors="replace"), "bytes": len(whole), "more": more, "now": time.time()}
        return {"text": "", "bytes": 0, "more": False, "now": time.time()}
    client, target = load()
    if question == "version":
        target.host = argument or target.host
        with deadline(10):
            return str(client.version(target)) if hasattr(client, "version") else None
    target.timeout = 10 if question == "probe" else 100
    with deadline(target.timeout):
        return as_ranges([int(number) for number in client.read_all(target)])


if __name__ == "__main__":
    if sys.argv[1:]:
        try:
            print("\n" + json.dumps(answer(*sys.argv[1:])))
        except (Exception, Overdue) as failure:
            sys.exit(describe(failure))
    else:
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
        if os.environ.get("WRITE"):
            write_until_stopped()
        signal.pause()
