"""Fits what mkdocstrings reads from the source to a reader who has not seen the source."""

import contextlib
import re
import textwrap
from typing import Any

import griffe

_EXAMPLE = re.compile(r"^Example::\n\n((?:    .*\n?|\n)+)", re.M)


class ForReaders(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        """An example is indented under `Example::`, and Markdown highlights only a fenced one."""
        if obj.docstring:
            obj.docstring.value = _EXAMPLE.sub(_fenced, obj.docstring.value)

    def on_attribute(self, *, attr: griffe.Attribute, **_: Any) -> None:
        """A class's value is a default. What `__init__` or a module computes is an internal."""
        if "class-attribute" not in attr.labels and isinstance(attr.value, griffe.Expr):
            attr.value = None

    def on_function(self, *, func: griffe.Function, **_: Any) -> None:
        """Shows `timeout=300` for `timeout=DEFAULT_TIMEOUT`."""
        for parameter in func.parameters:
            default = parameter.default
            if isinstance(default, griffe.ExprName) and default.canonical_path.startswith("seatrial."):
                with contextlib.suppress(KeyError):  # griffe does not see a name that is assigned in a tuple
                    constant = func.modules_collection[default.canonical_path]
                    if constant.is_attribute and isinstance(constant.value, str):  # a literal
                        parameter.default = constant.value


def _fenced(example: re.Match[str]) -> str:
    return f"```python\n{textwrap.dedent(example[1]).strip()}\n```\n\n"
