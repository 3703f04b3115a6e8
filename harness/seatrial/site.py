"""What a fault, a health check or the workload needs of the cluster."""

from dataclasses import dataclass

from seatrial.kube.client import Kube
from seatrial.model.steps import Steps
from seatrial.providers.base import Provider
from seatrial.wait.waiter import Waiter


@dataclass(frozen=True)
class Site:
    provider: Provider
    kube: Kube
    waiter: Waiter
    python_image: str

    @property
    def steps(self) -> Steps:
        return self.waiter.steps
