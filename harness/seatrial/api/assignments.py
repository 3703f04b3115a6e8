"""`--seatrial-set`."""

import dataclasses
from typing import Any

from seatrial.api.profile import Profile
from seatrial.model.errors import UsageError
from seatrial.model.promises import Promises

_MAY_BE_NONE = ("api_outage_pause", "members_agree_within")


def assign(profile: Profile, assignment: str) -> None:
    name, sign, text = assignment.partition("=")
    promise = name.removeprefix("promises.") if name.startswith("promises.") else ""
    holder: Any = profile.promises if promise else profile
    names = [f"promises.{field.name}" for field in dataclasses.fields(Promises)] + profile._attribute_names()
    settable = [n for n in names if n.startswith("promises.") or isinstance(getattr(profile, n, ""), str | int | float)]
    if not sign or name not in settable:
        raise UsageError(
            f"--seatrial-set={assignment}: write NAME=VALUE. {type(profile).__name__} has: {', '.join(settable)}."
        )
    current = getattr(holder, promise or name, "")
    value: object = text
    if isinstance(current, bool):
        value = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}.get(text.lower())
        if value is None:
            raise UsageError(f"--seatrial-set={assignment}: {name} is true or false.")
    elif not isinstance(current, str):
        try:
            value = (
                None
                if promise in _MAY_BE_NONE and text.lower() == "none"
                else (float if promise else type(current))(text)
            )
        except ValueError:
            raise UsageError(f"--seatrial-set={assignment}: {name} is a number.") from None
    if promise:
        profile.promises = dataclasses.replace(profile.promises, **{promise: value})  # type: ignore[arg-type]
    else:
        setattr(profile, name, value)
