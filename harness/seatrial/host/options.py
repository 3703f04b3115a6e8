"""Turns the values of options into settings. It is apart from `Settings`, which every pytest run imports."""

from collections.abc import Mapping
from typing import Any

import pydantic

from seatrial.model.errors import UsageError
from seatrial.model.settings import Settings, flag_of


def parse_settings(given: Mapping[str, Any]) -> Settings:
    """An option that is None or empty keeps its default."""
    try:
        return pydantic.TypeAdapter(Settings).validate_python(
            {k: v for k, v in given.items() if v not in (None, "", [])}
        )
    except pydantic.ValidationError as error:
        problem = error.errors()[0]  # about a number: the other options arrive with their type
        raise UsageError(
            f"{flag_of(str(problem['loc'][0]))} takes a number above 0, not {problem['input']!r}."
        ) from None
