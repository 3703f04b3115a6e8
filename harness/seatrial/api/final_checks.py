"""Runs the checks when a test ends, however it ends, and decides what it fails with."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace

import pytest

from seatrial.model.checks import Check
from seatrial.model.errors import LostWrites, Unsupported
from seatrial.model.steps import Steps
from seatrial.workload.workload import Workload

_NO_FAILURE = (Unsupported, pytest.skip.Exception, pytest.xfail.Exception)


class FinalChecks:
    def __init__(self, steps: Steps) -> None:
        self.workloads: list[Workload] = []
        self.of_operator: Callable[[], Check] | None = None
        self._steps = steps
        self._failed: list[Check] = []

    def conclude(self, workload: Workload, *, patient: bool = True) -> None:
        """A database is checked before it is deleted. What fails then is raised at the end of the test."""
        self._run(lambda: workload.conclude(patient=patient), patient=patient)

    @contextlib.contextmanager
    def afterwards(self) -> Iterator[None]:
        """A failed check outranks a skip. Lost writes outrank any other error too."""
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            is_failure = not isinstance(error, _NO_FAILURE)
            worst = self._finish(patient=not is_failure)
            if worst and not isinstance(error, LostWrites) and (worst.error is LostWrites or not is_failure):
                headline = str(error).partition("\n")[0]
                also = f"the test also ended with {type(error).__name__}: {headline}"
                raise replace(worst, details=(*worst.details, also)).as_error() from None
            raise
        if worst := self._finish(patient=True):
            raise worst.as_error()

    def _finish(self, *, patient: bool) -> Check | None:
        for workload in self.workloads:
            self.conclude(workload, patient=patient)
        if self.workloads and (of_operator := self.of_operator):
            self.of_operator = None
            self._run(lambda: [of_operator()], patient=patient)
        failed, self._failed = sorted(self._failed, key=lambda check: check.error is not LostWrites), []
        others = (f"also: {check.text}" for check in failed[1:])
        return replace(failed[0], details=(*failed[0].details, *others)) if failed else None

    def _run(self, checks: Callable[[], list[Check]], *, patient: bool) -> None:
        try:
            results = checks()
        except Exception as error:
            if patient:
                raise
            # The test has failed already, and that must not be replaced.
            headline = str(error).partition("\n")[0]
            results = [Check("not checked", f"the rest: {type(error).__name__}: {headline}")]
        for check in results:
            check.announce(self._steps)
        self._failed += [check for check in results if check.status == "failed"]
