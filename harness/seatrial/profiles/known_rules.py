"""The shipped profiles' rules. `seatrial explain` applies them wherever it sees their resources."""

from seatrial.diagnose.findings import Rule
from seatrial.profiles.cnpg import CloudNativePG
from seatrial.profiles.kubeblocks import KubeBlocks
from seatrial.profiles.sample.profile import Sample
from seatrial.profiles.tidb.profile import TiDB

KNOWN_RULES: tuple[Rule, ...] = tuple(
    rule for known in (Sample, TiDB, KubeBlocks, CloudNativePG) for rule in known.rules
)
