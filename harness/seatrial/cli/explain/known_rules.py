"""The shipped profiles' rules. `seatrial explain` applies them wherever it sees their resources."""

from seatrial.diagnose.findings import Rule
from seatrial.operators.cnpg import CloudNativePG
from seatrial.operators.kubeblocks import KubeBlocks
from seatrial.operators.sample.rules import refuses_to_roll  # its profile would import Docker's client
from seatrial.operators.tidb.profile import TiDB

KNOWN_RULES: tuple[Rule, ...] = (refuses_to_roll, *TiDB.rules, *KubeBlocks.rules, *CloudNativePG.rules)
