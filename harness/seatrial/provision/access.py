"""What an installation, a fault or the workload needs to reach a cluster and to watch it."""

from dataclasses import dataclass

from seatrial.kube.client import Kube
from seatrial.model.steps import Steps
from seatrial.observe.mirror import Mirror
from seatrial.observe.record.recorder import Recorder
from seatrial.observe.wait.evidence import EvidenceCollector
from seatrial.observe.wait.waiter import Waiter
from seatrial.provision.providers.base import Provider


@dataclass(frozen=True, kw_only=True)
class Access:
    provider: Provider
    kube: Kube
    python_image: str
    mirror: Mirror
    recorder: Recorder
    evidence: EvidenceCollector
    steps: Steps
    waiter: Waiter
