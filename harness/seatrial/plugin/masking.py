"""Masks what leaves a test without passing through its report: its id, its live output and its log files."""

import contextlib
import copy
import logging
import os
import sys
from collections.abc import Callable, Generator, Iterator
from typing import BinaryIO

import pytest

from seatrial.observe.record.redaction import Redactor, Stream


class _ParameterIds:
    def __init__(self) -> None:
        self._redactor = Redactor()
        self._seen: dict[str, list[object]] = {}

    def pytest_make_parametrize_id(self, val: object, argname: str) -> str | None:
        """`password0`, as pytest names a value that it cannot print."""
        value = val.decode(errors="replace") if isinstance(val, bytes) else val
        if not isinstance(value, str | int) or self._redactor.variable(argname, value) == value:
            return None
        seen = self._seen.setdefault(argname, [])
        seen += [] if value in seen else [value]
        return f"{argname}{seen.index(value)}"


@contextlib.contextmanager
def ids_without_secrets(plugins: pytest.PytestPluginManager) -> Iterator[None]:
    """Around the parametrization of one test. Its id goes into every report, and names its recording."""
    plugins.register(ids := _ParameterIds())
    try:
        yield
    finally:
        plugins.unregister(ids)


class Masking:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self.tests: set[pytest.Item] = set()
        """Those that use seatrial. The others are left alone."""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if item not in self.tests:
            return (yield)
        with contextlib.ExitStack() as stack:
            patches = stack.enter_context(pytest.MonkeyPatch.context())
            for handler in logging.getLogger().handlers:  # those of caplog come later, and see the original
                patches.setattr(handler, "format", self._masked_format(handler.format))
                if isinstance(handler, logging.FileHandler) and os.path.isfile(path := handler.baseFilename):
                    stack.callback(self._blank_late_secrets, path, os.path.getsize(path))
            if item.config.getoption("capture", "no") in ("no", "tee-sys"):
                for stream in (sys.stdout, sys.stderr):
                    if buffer := getattr(stream, "buffer", None):
                        # The stream stays the same object, since others already hold it.
                        lines = _MaskedLines(buffer, self._redactor)
                        patches.setattr(buffer, "write", lines.write)
                        patches.setattr(buffer, "flush", lines.flush)
                        stack.callback(stream.flush)
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        if item in self.tests and (call := getattr(item, "callspec", None)):
            for name, value in call.params.items():
                with contextlib.suppress(RecursionError):  # a parameter may contain itself
                    self._redactor.variable(name, value.decode(errors="replace") if isinstance(value, bytes) else value)
        return (yield)

    def _masked_format(self, format_record: Callable[[logging.LogRecord], str]) -> Callable[[logging.LogRecord], str]:
        stream = Stream()

        def masked(record: logging.LogRecord) -> str:
            safe = copy.copy(record)  # the message first and alone, since some shapes are whole lines
            safe.msg, safe.args = self._redactor.text(record.getMessage(), stream), ()
            return self._redactor.text(format_record(safe))

        return masked

    def _blank_late_secrets(self, path: str, start: int) -> None:
        """Those logged before their Secret existed. In place, since other workers may be writing to the file."""
        with contextlib.suppress(OSError), open(path, "r+b") as file:
            file.seek(start)
            text = file.read().decode(errors="surrogateescape")
            offset, position = start, 0
            for begin, end in sorted(self._redactor.known_spans(text)):
                offset, position = offset + len(_encoded(text[position:begin])), begin
                file.seek(offset)
                file.write(b"*" * len(_encoded(text[begin:end])))


class _MaskedLines:
    """Holds back an unfinished line until it is flushed, since `print` writes one in several pieces."""

    def __init__(self, buffer: BinaryIO, redactor: Redactor) -> None:
        self._write, self._flush, self._redactor = buffer.write, buffer.flush, redactor
        self._stream = Stream()
        self._unfinished = b""

    def write(self, data: bytes) -> int:
        lines, newline, self._unfinished = (self._unfinished + data).rpartition(b"\n")
        if newline:
            self._write(self._masked(lines) + newline)
        return len(data)

    def flush(self) -> None:
        rest, self._unfinished = self._unfinished, b""
        if rest:
            self._write(self._masked(rest))
        self._flush()

    def _masked(self, data: bytes) -> bytes:
        return _encoded(self._redactor.text(data.decode(errors="surrogateescape"), self._stream))


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
