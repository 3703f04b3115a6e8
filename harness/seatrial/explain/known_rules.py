"""The shipped profiles' rules. `seatrial explain` applies them wherever it sees their resources."""

from seatrial.diagnose.findings import Rule
from seatrial.model.snapshot import Snapshot
from seatrial.operators.sample.rules import refuses_to_roll
from seatrial.operators.tidb.rules import RULES as TIDB_RULES


def known_rules(snapshot: Snapshot) -> list[Rule]:
    """A profile imports the clients, which takes a second. So one is loaded only for the kinds that it reads."""
    rules: list[Rule] = [refuses_to_roll, *TIDB_RULES]
    if any(snapshot.all(kind) for kind in ("Cluster", "InstanceSet", "OpsRequest")):
        from seatrial import CloudNativePG, KubeBlocks

        rules += [*KubeBlocks.rules, *CloudNativePG.rules]
    return rules
