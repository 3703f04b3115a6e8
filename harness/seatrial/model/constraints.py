"""Types that say more than `str` or `int`. `host.declared` holds values to them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from seatrial.model.images import REFERENCE


@dataclass(frozen=True)
class Must:
    words: str
    """Completes "must be ...", for the type and the condition together."""
    holds: Callable[[Any], object]


def matching(pattern: str, words: str) -> Must:
    return Must(words, re.compile(pattern).fullmatch)


def _are_labels(labels: Mapping[str, str]) -> bool:
    return all(re.fullmatch(r"[\w./-]+=[\w.-]*", f"{key}={value}") for key, value in labels.items())


Count = Annotated[int, Must("a whole number of at least 1", lambda count: count > 0)]
Image = Annotated[str, Must("an image's name", REFERENCE.fullmatch)]
OptionalImage = Annotated[str, matching(f"({REFERENCE.pattern})?", "an image's name")]
Labels = Annotated[Mapping[str, str], Must('a dict of labels, such as {"app": "db"}', _are_labels)]
ServiceName = Annotated[str, matching(r"[a-z0-9][a-z0-9.-]*", "a Service's name")]
