"""Run a program to its end, and tell whether another process is still alive."""

import contextlib
import io
import os
import shlex
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import psutil

from seatrial.model.errors import InfrastructureError


class CommandError(InfrastructureError):
    """Carries a command that can be pasted, and the end of its output."""

    def __init__(self, command: Sequence[str | Path], problem: str, output: str) -> None:
        tail = "".join(f"\n  {line[:400]}" for line in output.strip().splitlines()[-15:])
        super().__init__(f"`{shlex.join(map(str, command))[:400]}` {problem}{tail}")
        self.output = output


def run(
    command: Sequence[str | Path],
    *,
    timeout: float,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: IO[bytes] | None = None,
    stdout: IO[bytes] | None = None,
    on_progress: Callable[[str], None] | None = None,
) -> str:
    """Return standard output, unless it goes to `stdout`. `on_progress` gets each line of standard error at once.

    Both files go through pipes. A confined program, such as Docker from the snap, may use no file of ours.
    """
    try:
        # In a session of its own, the program does not get our Ctrl-C, and we can end it together with its children.
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **(env or {})},
            cwd=cwd,
            start_new_session=True,
        )
    except OSError as error:
        raise CommandError(command, f"could not start: {error.strerror}", "") from None
    output: list[str] = []
    errors: list[str] = []
    failures: list[str] = []
    readers = [_started_thread(_collect, process.stderr, errors, on_progress)]
    copiers = [_started_thread(_copy, stdin, process.stdin, process.stdin, failures)] if stdin else []
    if stdout:
        copiers.append(_started_thread(_copy, process.stdout, stdout, process.stdout, failures))
    else:
        readers.append(_started_thread(_collect, process.stdout, output, None))
    try:
        problem = f"exited with {code}:" if (code := process.wait(timeout)) else ""
    except subprocess.TimeoutExpired:
        problem = f"did not finish in {timeout:.0f} s:"
    finally:
        if process.poll() is None:
            _end(process)
        for reader in readers:
            reader.join(5)
    for copier in copiers:
        copier.join(timeout)
    if problem := "".join(failures) or problem:
        raise CommandError(command, problem, "".join(output + errors))
    return "".join(output)


def _started_thread(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _collect(pipe: IO[bytes], lines: list[str], on_line: Callable[[str], None] | None) -> None:
    with io.TextIOWrapper(pipe, encoding="utf-8", errors="replace") as stream:
        for line in stream:
            lines.append(line)
            if on_line:
                on_line(line.strip())


def _copy(source: IO[bytes], target: IO[bytes], pipe: IO[bytes], failures: list[str]) -> None:
    try:
        with pipe:
            shutil.copyfileobj(source, target)
            target.flush()
    except BrokenPipeError:
        pass  # the program has stopped reading, and its exit code says whether that is bad
    except OSError as error:
        failures.append(f"lost its data: {error.strerror}")


def _end(process: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(5)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class ProcessId(NamedTuple):
    """Identifies a process. The start time tells it from a later process with the same pid."""

    pid: int
    started: float

    @classmethod
    def of(cls, pid: int) -> "ProcessId":
        return cls(pid, _started(psutil.Process(pid)))

    @property
    def alive(self) -> bool:
        try:
            process = psutil.Process(self.pid)
            return abs(_started(process) - self.started) < 1 and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False


def _started(process: psutil.Process) -> float:
    # Count from boot, so that a change of the clock does not make a live process look like a different one.
    return process.create_time() - psutil.boot_time()
