"""Everything that `import seatrial` offers. What is listed here keeps working in every later release."""

from seatrial.diagnose.findings import Depth, Finding
from seatrial.install.parts import Helm, Installed, Kustomize, Manifests
from seatrial.model.connection import Connection, SecretKey
from seatrial.model.errors import InfrastructureError, OperatorFailure, WaitTimeout
from seatrial.model.objects import Kind, Ref
from seatrial.model.promises import Promises
from seatrial.model.snapshot import Snapshot
from seatrial.profiles.base import Profile
from seatrial.profiles.cnpg import CloudNativePG
from seatrial.profiles.kubeblocks import KubeBlocks
from seatrial.profiles.readiness import has_new_primary, ready
from seatrial.profiles.sample.profile import Sample
from seatrial.profiles.state import Member, Spec, State
from seatrial.profiles.tidb.profile import TiDB
from seatrial.scenarios.essentials import Essentials
from seatrial.scenarios.lifecycle import Lifecycle
from seatrial.scenarios.resilience import Resilience
from seatrial.testbed.cluster import Cluster
from seatrial.testbed.database import Database
from seatrial.wait.conditions import Condition, Verdict, deleted, has_condition, has_field

__all__ = [
    "CloudNativePG",
    "Cluster",
    "Condition",
    "Connection",
    "Database",
    "Depth",
    "Essentials",
    "Finding",
    "Helm",
    "InfrastructureError",
    "Installed",
    "Kind",
    "KubeBlocks",
    "Kustomize",
    "Lifecycle",
    "Manifests",
    "Member",
    "OperatorFailure",
    "Profile",
    "Promises",
    "Ref",
    "Resilience",
    "Sample",
    "SecretKey",
    "Snapshot",
    "Spec",
    "State",
    "TiDB",
    "Verdict",
    "WaitTimeout",
    "deleted",
    "has_condition",
    "has_field",
    "has_new_primary",
    "ready",
]
