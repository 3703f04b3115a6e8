"""The indented `Key:  value` lines of `kubectl describe`, as a tree."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from seatrial.explain.text.values import shown

# kubectl leaves two spaces or more after a key. One space marks a line inside a value, unless a hand has been at work.
_ALIGNED = re.compile(r"(\s*)([^\s:][^:]{0,200}|\S{1,200}):(?:\s\s|\t|\s*$)(.*)")
_SQUEEZED = re.compile(r"(\s*)([^\s:][^:]{0,200}):(?:\s|$)(.*)")
_DEEPEST = 50


@dataclass
class Field:
    key: str = ""
    value: str = ""
    indent: int = -1
    children: list["Field"] = field(default_factory=list)
    below: list[str] = field(default_factory=list)
    """Every line under it, as printed."""

    def __getitem__(self, key: str) -> "Field":
        """An empty one if there is none."""
        return next((child for child in self.children if child.key == key), Field())

    def __contains__(self, key: str) -> bool:
        return bool(self[key].key)

    @property
    def lines(self) -> list[str]:
        return [text for line in (self.value, *self.below) if (text := line.strip())]

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def pairs(self) -> dict[str, str]:
        return {child.key: child.value for child in self.children}

    def rows(self) -> list[list[str]]:
        """Of a table under it, without the titles."""
        return [re.split(r"\s{2,}|\t", line) for line in self.lines[1:] if not line.startswith("--")]


def outline(lines: Sequence[str]) -> Field:
    pattern = _ALIGNED if _ALIGNED.match(lines[0]) else _SQUEEZED
    path = [Field()]
    last_exit = max((number for number, line in enumerate(lines) if "Exit Code:" in line), default=0)
    for number, line in enumerate(lines):
        # A container's last message is printed as it is, at any indentation.
        in_message = (
            number < last_exit
            and path[-1].key == "Message"
            and path[-2].value == "Terminated"
            and "Exit Code:" not in line
        )
        found = None if in_message or len(path) > _DEEPEST else pattern.match(line)
        while found and path[-1].indent >= len(found[1]):
            path.pop()
        for parent in path:
            parent.below.append(line)
        if found:
            path[-1].children.append(child := Field(found[2], shown(found[3].strip()), len(found[1])))
            path.append(child)
    return path[0]
