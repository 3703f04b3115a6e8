"""Changes an object without undoing what others have changed in it."""

from collections.abc import Iterator, Mapping
from typing import Any

from seatrial.model.objects import Obj


def carried_over(old: Any, new: Any, live: Any) -> Any:
    """`live`, with whatever differs between `old` and `new`. The items of a list pair up by name, else by place."""
    if old == new:
        return live
    if isinstance(new, dict) and isinstance(live, dict) and isinstance(old, dict | None):
        old = old or {}
        kept = {key: value for key, value in live.items() if key in new or key not in old}
        return kept | {k: carried_over(old.get(k), v, live.get(k)) for k, v in new.items() if v != old.get(k)}
    lists = (old, new, live)
    if all(isinstance(items, list) for items in lists):
        if all(len(_by_name(items)) == len(items) for items in lists):
            return list(carried_over(*map(_by_name, lists)).values())
        in_place = (was in (wanted, found) or isinstance(was, dict) for was, wanted, found in zip(*lists, strict=False))
        if len(old) == len(new) <= len(live) and all(in_place):
            return [*map(carried_over, *lists), *live[len(new) :]]
    return new


def _by_name(items: list[Any]) -> Obj:
    return {str(item["name"]): item for item in items if isinstance(item, dict) and "name" in item}


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> Obj:
    """Mappings merge, and anything else replaces. A None stays: Helm and the API server each take it as a removal."""
    result = dict(base)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if both else value
    return result


def merge_patch(old: Obj, new: Obj) -> Obj:
    """The JSON merge patch that turns one into the other."""
    patch: Obj = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != old.get(key):
            both = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = merge_patch(old[key], value) if both else value
    return patch


def leaves_of(value: Any, *path: str | int) -> Iterator[tuple[tuple[str | int, ...], Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves_of(item, *path, key)
    else:
        yield path, value
