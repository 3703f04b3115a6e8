"""What a fault, a health check or the workload needs of the cluster."""

from dataclasses import dataclass

from seatrial.kube.client import Kube
from seatrial.model.steps import Steps
from seatrial.observe.wait.waiter import Waiter
from seatrial.provision.providers.base import Provider


@dataclass(frozen=True)
class Access:
    provider: Provider
    kube: Kube
    waiter: Waiter
    python_image: str

    @property
    def steps(self) -> Steps:
        return self.waiter.steps
