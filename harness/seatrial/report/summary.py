"""A short summary of one run's Allure results, in Markdown, for a pull request."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pydantic

from seatrial.diagnose.logs import clip
from seatrial.diagnose.screen import printable
from seatrial.host.documents import read_text
from seatrial.model.wording import counted
from seatrial.report.categories import CATEGORIES
from seatrial.report.markdown import escaped
from seatrial.report.page import folders_of

_MOST_ITEMS = 10
_VERDICTS = ("failed", "broken", "unreadable", "flaky", "passed", "skipped", "unknown")
_WHY = re.compile(r"^(?:Likely cause:|The operator or its database is to blame:).*", re.M)
_KNOWN = re.compile(r"^(?:Known bug|Not a known bug)\b.*", re.M)
_AGAIN = re.compile(r"^Again: (.*)", re.M)


class _Details(pydantic.BaseModel):
    message: str = ""
    flaky: bool = False


class _Named(pydantic.BaseModel):
    """A label or an attachment."""

    name: str = ""
    value: str = ""
    source: str = ""


class _Result(pydantic.BaseModel):
    name: str
    status: str = "unknown"
    start: float = 0
    history_id: str = pydantic.Field("", alias="historyId")
    details: _Details = pydantic.Field(_Details(), alias="statusDetails")
    labels: list[_Named] = []
    attachments: list[_Named] = []

    @property
    def verdict(self) -> str:
        if self.status == "passed" and self.details.flaky:
            return "flaky"
        return self.status if self.status in _VERDICTS else "unknown"

    @property
    def title(self) -> str:
        return "::".join([*(label.value for label in self.labels if label.name == "subSuite"), self.name])

    @property
    def headline(self) -> str:
        return self.details.message.partition("\n")[0]


def as_markdown(paths: Sequence[Path]) -> str:
    """Of a test that was run again, the last attempt counts."""
    attempts, unreadable = [], []
    for file in (file for folder in folders_of(paths) for file in sorted(folder.glob("*-result.json"))):
        try:
            attempts.append((_Result.model_validate_json(read_text(file)), file))
        except pydantic.ValidationError:
            unreadable.append(file.name)
    attempts.sort(key=lambda attempt: attempt[0].start)
    last = {result.history_id or file: (result, file.parent) for result, file in attempts}
    results = [result for result, _ in last.values()]
    counts = Counter(result.verdict for result in results) + Counter(unreadable=len(unreadable))
    checks = [line for result, folder in last.values() for line in dict.fromkeys(_checks(result, folder))]
    red = sorted((each for each in results if each.verdict in ("failed", "broken")), key=_gravity)
    flaky = (f"{each.title}: {each.headline}" for each in results if each.verdict == "flaky")
    skipped = (each.headline.removeprefix("Skipped: ") for each in results if each.verdict == "skipped")
    lines = [f"## seatrial: {', '.join(f'{counts[name]} {name}' for name in _VERDICTS if counts[name])}"]
    lines += [line for result in red[:_MOST_ITEMS] for line in _failure(result)]
    if unlisted := len(red[_MOST_ITEMS:]):
        lines += ["", f"... and {counted(unlisted, 'more failed or broken test')}."]
    lines += _section("Unreadable results", unreadable)
    lines += _section("Flaky", flaky)
    for status in ("allowed", "not checked"):
        found = (line.removeprefix(f"{status}: ") for line in checks if line.startswith(f"{status}: "))
        lines += _section(status.capitalize(), found)
    return printable("\n".join([*lines, *_section("Skipped", skipped)]))


def _checks(result: _Result, folder: Path) -> list[str]:
    attached = (folder / Path(each.source).name for each in result.attachments if each.name == "Checks")
    return [line for file in attached if file.is_file() for line in read_text(file).splitlines()]


def _gravity(result: _Result) -> int:
    """The place of its category. An error that is not seatrial's has none, and comes last."""
    places = (
        place
        for place, category in enumerate(CATEGORIES)
        if result.status in category.statuses and re.fullmatch(category.message_pattern, result.details.message)
    )
    return next(places, len(CATEGORIES))


def _failure(result: _Result) -> Iterator[str]:
    category = next((each.name for each in CATEGORIES[_gravity(result) :]), result.status)
    yield from ("", f"### {_text(result.title)} ({category})", "")
    why, known = _WHY.findall(result.details.message)[:1], _KNOWN.findall(result.details.message)[:_MOST_ITEMS]
    yield "  \n".join(map(_text, [result.headline, *why, *known]))
    for command in _AGAIN.findall(result.details.message)[-1:]:
        yield from ("", f"    {command}")


def _section(title: str, texts: Iterable[str]) -> list[str]:
    counts = Counter(texts)
    lines = [f"- {_text(text)}" + f" ({count} tests)" * (count > 1) for text, count in counts.most_common(_MOST_ITEMS)]
    lines += [f"- ... and {len(counts) - _MOST_ITEMS} more"] if len(counts) > _MOST_ITEMS else []
    return ["", f"### {title}", "", *lines] if lines else []


def _text(text: str) -> str:
    return escaped(clip(" ".join(printable(text).split()), 300))
