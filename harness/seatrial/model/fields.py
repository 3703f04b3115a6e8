"""The paths that users give to `field_of`, `has_field` and `State.field`."""

import json
import re
from collections.abc import Callable
from typing import Any

import jmespath

from seatrial.model.errors import UsageError
from seatrial.model.objects import Obj, dig

# Quoted keys and [...] are JMESPath's. Any other key is plain text, with its dashes, slashes or a [word].
_PIECE = re.compile(r'"(?:[^"\\]|\\.)*"|(?P<key>(?:\[[A-Za-z_][\w-]*\]|\\(?!\.)|[^."\[\]\\])+)|\[[^\]]*\]')
_EXAMPLES = """status.phase, spec.containers[0].image or metadata.labels."app.kubernetes.io/name\""""


def field_of(obj: Obj | None, path: str, default: Any = None) -> Any:
    """A value of any object, or `default` if it is not set. Paths are those of `has_field`.

    Example::

        field_of(member.pod, "spec.containers[0].image")

    Raises:
        UsageError: the path is malformed.
    """
    found = field_reader(path)(obj or {})
    return default if found is None else found


def field_reader(path: str) -> Callable[[Obj], Any]:
    """Check the path, and return a function that gives its value in an object, or None."""
    mistake = UsageError(f"{path!r} is not the path of a field. Write it like {_EXAMPLES}.")
    try:
        query = jmespath.compile(_PIECE.sub(lambda piece: json.dumps(piece[0]) if piece["key"] else piece[0], path))
    except (ValueError, TypeError, RecursionError):
        raise mistake from None

    def read(obj: Obj) -> Any:
        try:
            found = dig(obj, path)  # a key that is really named `a[0]` comes first
            return query.search(obj) if found is None else found
        except (ValueError, TypeError) as error:
            raise UsageError(f"Cannot read the field {path}: {error}.") from None

    return read
