"""What is kept of the lines before a log's end, in memory that does not grow with the log."""

from collections import deque
from collections.abc import Sequence

from seatrial.diagnose.logs import ERROR, parse, subject_of, words_in
from seatrial.explain.text.log_lines import TAIL, log_lines
from seatrial.model.snapshot import LogLine

MOST_ERRORS = 200
_HEAD = 50
_REPEATS = 10
_SHAPES_REMEMBERED = 20_000
_WITHOUT_IDS = str.maketrans("", "", "0123456789abcdef")


class Digest:
    """The first lines, the last repeats of each error, and the last line about each resource that an error names."""

    def __init__(self) -> None:
        self._count = 0
        self._head: dict[int, str] = {}
        self._errors: dict[tuple[str, str], deque[tuple[int, str]]] = {}
        self._mentions: dict[str, tuple[int, str]] = {}
        self._is_error: dict[str, bool] = {}

    @property
    def is_full(self) -> bool:
        """Then it has dropped the errors that ended first."""
        return len(self._errors) == MOST_ERRORS

    def add(self, text: str) -> None:
        """Whole lines, without the last one's line end."""
        lines, shapes = text.split("\n"), text.translate(_WITHOUT_IDS).split("\n")
        self._head |= enumerate(lines[: max(_HEAD - self._count, 0)], self._count)
        if len(self._is_error) > _SHAPES_REMEMBERED:
            self._is_error.clear()
        for shape, line in dict(zip(shapes, lines, strict=True)).items():
            if shape not in self._is_error:
                self._is_error[shape] = any(parse(own.text).level >= ERROR for own in log_lines([line]))
        for index in [index for index, shape in enumerate(shapes) if self._is_error[shape]]:
            self._keep(shapes[index], self._count + index, lines[index])
        self._note_mentions(text, lines)
        self._count += len(lines)

    def lines(self) -> list[str]:
        errors = (line for repeats in self._errors.values() for line in repeats)
        return [line for _, line in sorted({*self._head.items(), *errors, *self._mentions.values()})]

    def _keep(self, shape: str, number: int, line: str) -> None:
        key = shape, subject_of(line)
        self._errors[key] = self._errors.pop(key, deque(maxlen=_REPEATS))
        self._errors[key].append((number, line))
        if len(self._errors) > MOST_ERRORS:
            del self._errors[next(iter(self._errors))]

    def _note_mentions(self, text: str, lines: list[str]) -> None:
        subjects = {subject for _, subject in self._errors if subject}
        self._mentions = {subject: line for subject, line in self._mentions.items() if subject in subjects}
        sought = {subject for subject in subjects if subject in text}
        for index in reversed(range(len(lines))):
            if not sought:
                break
            for subject in sought & words_in(lines[index]):
                self._mentions[subject] = self._count + index, lines[index]
                sought.remove(subject)


def condensed(lines: Sequence[str]) -> tuple[list[LogLine], bool]:
    """A log's end, after the digest of what came before, and whether that holds every different error."""
    digest = Digest()
    if earlier := lines[:-TAIL]:
        digest.add("\n".join(earlier))
    return log_lines([*digest.lines(), *lines[-TAIL:]]), not digest.is_full
