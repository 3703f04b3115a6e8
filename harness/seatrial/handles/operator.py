"""What `cluster.operator` gives a test."""

import copy

from seatrial.faults.targets import OperatorTarget
from seatrial.handles.scope import Scope
from seatrial.model.objects import Obj


class Operator(OperatorTarget):
    """The operator under test. It is also a fault's target: `Kill(cluster.operator)`."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._installation = scope, scope.operator

    def pods(self) -> list[Obj]:
        """Its pods, but for those that have finished or are being deleted.

        Example::

            [pod] = cluster.operator.pods()
        """
        return copy.deepcopy(self._installation.pods(self._scope.access))

    def restart(self) -> None:
        """Delete its pods, and return once their successors work.

        Example::

            cluster.operator.restart()
            db.holds(ready, seconds=20)

        Raises:
            UsageError: the test is not marked `disruptive`.
            WaitTimeout: the operator did not come back.
        """
        access, installation = self._scope.access, self._installation
        self._scope.faults.admit()
        with access.steps.step("Restart the operator"):
            installation.replace_pods(access, installation.running_pods(access))
            installation.installer.check_working(access)
