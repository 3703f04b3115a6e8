"""Turns option values into settings. Every pytest run imports `Settings`, so pydantic is kept out of that module."""

from collections.abc import Mapping
from typing import Any, get_type_hints

import pydantic

from seatrial.host.declared import fits, in_words
from seatrial.model.errors import UsageError
from seatrial.model.settings import Settings, flag_of


def parse_settings(given: Mapping[str, Any]) -> Settings:
    """An option that is None or empty keeps its default."""
    hints = get_type_hints(Settings, include_extras=True)
    try:
        settings = pydantic.TypeAdapter(Settings).validate_python(
            {k: v for k, v in given.items() if v not in (None, "", [])}
        )
    except pydantic.ValidationError as error:
        wrong = [str(problem["loc"][0]) for problem in error.errors()]
    else:
        wrong = [name for name, hint in hints.items() if not fits(getattr(settings, name), hint)]
    for name in wrong:
        wanted = {int: "a whole number above 0", float: "a number above 0"}.get(hints[name]) or in_words(hints[name])
        raise UsageError(f"{flag_of(name)} takes {wanted}, not {given[name]!r}.")
    return settings
