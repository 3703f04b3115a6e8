"""Turns option values into settings. Every pytest run imports `Settings`, so pydantic is kept out of that module."""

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
        problem = error.errors()[0]  # only a number can be wrong: the other options already have their type
        raise UsageError(
            f"{flag_of(str(problem['loc'][0]))} takes a number above 0, not {problem['input']!r}."
        ) from None
