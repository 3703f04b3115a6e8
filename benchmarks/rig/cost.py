"""The time and memory of a piece of work, in a process that does nothing else."""

import contextlib
import io
import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

from seatrial.cli import main

Result = TypeVar("Result")


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    """The peak resident size of the whole process."""

    def __str__(self) -> str:
        return f"{self.cpu:.2f} s of CPU, {self.megabytes:.0f} MB"


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def costed(work: Callable[..., Result], *arguments: object) -> tuple[Result, Cost]:
    """Submit this to a `new_process()`."""
    wall, cpu = time.monotonic(), time.process_time()
    result = work(*arguments)
    return result, Cost(time.monotonic() - wall, time.process_time() - cpu, _peak_megabytes())


def cost_of_command(*arguments: object, exit_code: int = 0) -> tuple[str, Cost]:
    """A `seatrial` command's output. The cost includes the subcommand's imports."""
    with new_process() as process:
        return process.submit(costed, _command, [str(argument) for argument in arguments], exit_code).result()


def _command(arguments: list[str], exit_code: int) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        if (code := main(arguments)) != exit_code:
            raise RuntimeError(f"seatrial {' '.join(arguments)} exited with {code}")
    return output.getvalue()


def _peak_megabytes() -> float:
    # Not ru_maxrss, which starts at the size of the parent.
    [kibibytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6
