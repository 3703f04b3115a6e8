"""The scenario that crashes the operator at every write."""

from collections.abc import Callable, Mapping
from typing import ClassVar

import pytest

from seatrial import Cluster, Database, check_crash_points

from .base import Scenarios
from .sizes import other_size

Operation = Callable[[Database], object]

_SHIPPED: dict[str, Operation | None] = {
    "create": None,
    "scale": lambda db: db.scale(other_size(db)),
    "upgrade": Database.upgrade,
    "delete": Database.delete,
}
_NEEDS = {"scale": ("scaling",), "upgrade": ("upgrade",)}


class CrashPoints(Scenarios):
    operations: ClassVar[Mapping[str, Operation]] = {}
    """Your own, by name. Each gets a ready database and changes it, such as `lambda db: db.patch(...)`."""

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if metafunc.function.__name__ == "test_crash_points":
            needs = {name: _NEEDS.get(name, ()) for name in _SHIPPED} | dict.fromkeys(self.operations, ())
            cases = [pytest.param(name, marks=pytest.mark.seatrial_needs(*needs[name])) for name in needs]
            metafunc.parametrize("operation", cases)

    @pytest.mark.crash_points
    @pytest.mark.disruptive
    def test_crash_points(self, cluster: Cluster, operation: str) -> None:
        """Killed just before any one of its writes, the operator still ends where an undisturbed run does."""
        check_crash_points(cluster, operation, _SHIPPED | dict(self.operations))
