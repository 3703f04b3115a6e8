"""`--seatrial-set`."""

import dataclasses
import typing

import pydantic

from seatrial.host.declared import declared_attributes, in_words
from seatrial.model.errors import UsageError
from seatrial.model.promises import Promises
from seatrial.profile.profile import Profile, attribute_names


def assign(profile: Profile, assignment: str) -> None:
    types = {f"promises.{name}": hint for name, hint in typing.get_type_hints(Promises).items()}
    declared = declared_attributes(type(profile))
    for name in attribute_names(profile):
        if fitting := [kind for kind in (bool, int, float, str) if isinstance(getattr(profile, name, ""), kind)]:
            types[name] = float if declared.get(name) is float else fitting[0]  # its default may be a whole number
    name, sign, text = assignment.partition("=")
    if not sign or name not in types:
        raise UsageError(
            f"--seatrial-set={assignment}: write NAME=VALUE. {type(profile).__name__} has: {', '.join(types)}."
        )
    is_none = text.lower() == "none" and types[name] is not str
    try:
        value = pydantic.TypeAdapter(types[name]).validate_python(None if is_none else text)
    except pydantic.ValidationError:
        briefly = {bool: "true or false", int: "a number without a fraction", float: "a number"}
        wanted = briefly.get(types[name]) or in_words(types[name])
        raise UsageError(f"--seatrial-set={assignment}: {name} is {wanted}.") from None
    if name.startswith("promises."):
        profile.promises = dataclasses.replace(profile.promises, **{name.removeprefix("promises."): value})
    else:
        setattr(profile, name, value)
