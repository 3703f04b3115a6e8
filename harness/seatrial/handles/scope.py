"""What a test's Cluster and its Databases share."""

from contextlib import ExitStack
from dataclasses import dataclass, field

from seatrial.faults.log import FaultLog
from seatrial.faults.site import Site
from seatrial.handles.conduct import Conduct
from seatrial.handles.final_checks import FinalChecks
from seatrial.model.known_bugs import KnownBugs
from seatrial.model.settings import Settings
from seatrial.provision.install.images import Images
from seatrial.workload.clients import Clients


@dataclass(kw_only=True)
class Scope(Site):
    """One namespace of one test."""

    images: Images
    test: str = ""
    command: str = "pytest"
    """Runs this test alone, with the same options."""
    settings: Settings = field(default_factory=Settings)
    faults: FaultLog = field(default_factory=FaultLog)
    conducts: list[Conduct] = field(default_factory=list)
    """Each database's record of what the test does."""
    clients: dict[str, Clients] = field(default_factory=dict)
    """By the name of their database."""
    place: ExitStack = field(default_factory=ExitStack)
    """Its share of the processor. Closing it lets another test begin."""

    def __post_init__(self) -> None:
        self.checks = FinalChecks(self.access.steps, self.namespace)

    @property
    def known_bugs(self) -> KnownBugs:
        return KnownBugs(self.operator.profile.known_bugs, self.test)
