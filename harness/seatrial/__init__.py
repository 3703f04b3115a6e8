"""End-to-end tests for Kubernetes database operators. Only the names listed here are public.

They load on first use, so that a pytest run which uses none of them imports no client.
"""

import importlib.util
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from seatrial._public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):
            is_module = importlib.util.find_spec(f"{__name__}.{name}") is not None
            if not is_module:
                return getattr(importlib.import_module("seatrial._public"), name)
        raise AttributeError(f"module 'seatrial' has no attribute {name!r}")
