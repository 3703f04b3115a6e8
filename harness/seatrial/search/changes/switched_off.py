"""A new item for a list. Its name can mean nothing to the operator, so it is made only with a part switched off."""

from seatrial.model.objects import Obj, dig

_SWITCH = "enabled"


def switched_off(schema: Obj, word: str) -> list[Obj]:
    """Each way to make this object with `enabled: false`, at its top or in one of its parts."""
    parts: Obj = schema.get("properties") or {}
    required = [key for key in schema.get("required", ()) if key != _SWITCH and "default" not in parts.get(key, {})]
    if any(parts.get(key, {}).get("type") != "string" for key in required):
        return []
    bare = dict.fromkeys(required, word.lower())
    if dig(parts, f"{_SWITCH}.type") == "boolean":
        return [bare | {_SWITCH: False}]
    return [bare | {key: inner} for key, part in parts.items() for inner in switched_off(part, word)]


def without_the_part(item: Obj) -> Obj | None:
    """None if the whole item is switched off."""
    return None if _SWITCH in item else {key: value for key, value in item.items() if isinstance(value, str)}
