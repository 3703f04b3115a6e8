"""The faults that come with seatrial, one in each file."""

import functools
import importlib
import pkgutil

from seatrial.faults.journalled import JournalledFault


@functools.cache
def every_kind() -> list[type[JournalledFault]]:
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    classes = (value for module in modules for value in vars(module).values() if isinstance(value, type))
    return [kind for kind in dict.fromkeys(classes) if issubclass(kind, JournalledFault)]
