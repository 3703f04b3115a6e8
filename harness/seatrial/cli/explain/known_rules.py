"""The shipped profiles' rules. `seatrial explain` applies them wherever it sees their resources."""

from seatrial.diagnose.findings import Rule
from seatrial.operators.cnpg import CloudNativePG
from seatrial.operators.kubeblocks import KubeBlocks
from seatrial.operators.sample.profile import Sample
from seatrial.operators.tidb.profile import TiDB

KNOWN_RULES: tuple[Rule, ...] = tuple(
    rule for known in (Sample, TiDB, KubeBlocks, CloudNativePG) for rule in known.rules
)
