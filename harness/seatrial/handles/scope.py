"""What a test's Cluster and its Databases share."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from seatrial.faults.log import FaultLog
from seatrial.handles.final_checks import FinalChecks
from seatrial.model.errors import UsageError
from seatrial.model.settings import Settings
from seatrial.profile.installation import Installation
from seatrial.provision.access import Access
from seatrial.provision.install.images import Images

if TYPE_CHECKING:
    from seatrial.handles.cluster import Cluster
    from seatrial.handles.conduct import Conduct
    from seatrial.handles.database import Database


@dataclass(kw_only=True)
class Scope:
    """One namespace of one test."""

    access: Access
    namespace: str
    images: Images
    test: str = ""
    command: str = "pytest"
    """Runs this test alone, with the same options."""
    settings: Settings = field(default_factory=Settings)
    installation: Installation | None = None
    faults: FaultLog = field(default_factory=FaultLog)
    another: "Callable[[str], AbstractContextManager[Cluster]] | None" = None
    """Opens another namespace of the same test."""
    databases: "dict[str, Database]" = field(default_factory=dict)
    conducts: "list[Conduct]" = field(default_factory=list)
    """Each database's record of what the test does."""

    def __post_init__(self) -> None:
        self.checks = FinalChecks(self.access.steps)

    @property
    def operator(self) -> Installation:
        if not self.installation:
            raise UsageError("This needs an operator: give the test's class or module a `profile`.")
        return self.installation
