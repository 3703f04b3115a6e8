"""A fault whose targets are known, and the journal that lets another process undo it."""

import contextlib
import importlib
import os
import pkgutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar

from seatrial.faults.health import check_healthy
from seatrial.host.process import ProcessId
from seatrial.host.stored import restore, store
from seatrial.model.errors import UsageError
from seatrial.model.objects import Obj, uid_of
from seatrial.provision.access import Access
from seatrial.provision.providers.base import Capability

FORMAT_VERSION = 1
_BY_NAME: dict[str, type["Action"]] = {}


@dataclass
class Action(ABC):
    """Its fields are its journal entry: they must be JSON, and enough for `undo`."""

    name: ClassVar[str]
    needs: ClassVar[Capability | None] = None
    lasts = True
    """False for one that ends by itself at once, such as a killed process."""
    disturbs_cluster: ClassVar[bool] = True
    """False if it touches no node and no controller, so that the canary would show nothing."""
    reaches_any_pod: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "name" in cls.__dict__:
            _BY_NAME[cls.name] = cls

    @property
    @abstractmethod
    def title(self) -> str:
        """Without names that change between runs."""

    @abstractmethod
    def inject(self, access: Access) -> None:
        """Break it, and check that it is broken."""

    @abstractmethod
    def undo(self, access: Access) -> None:
        """Must be safe to repeat, and to call when `inject` got only partway."""

    def check_held(self, access: Access) -> None:
        """Just before the undo of a fault that lasts: raise Inconclusive if something has ended it already."""
        return

    def check_undone(self, access: Access) -> None:
        return

    def may_hit(self, pod: Obj) -> bool:
        """Other than through its node."""
        return self.reaches_any_pod or any(each["uid"] == uid_of(pod) for each in getattr(self, "targets", ()))

    def stays_in(self, namespace: str) -> bool:
        """Whether it leaves everything outside this namespace alone."""
        return not self.disturbs_cluster and {each["namespace"] for each in getattr(self, "targets", ())} == {namespace}

    def touched_nodes(self) -> list[str]:
        return []


class Journal:
    """One file per fault, written before the fault is injected: SIGKILL runs no `finally`."""

    def __init__(self, folder: Path, owner: ProcessId | None = None) -> None:
        self._folder, self._owner = folder, owner
        self.active: list[Action] = []
        """The faults that this process holds now."""

    def of_this_process(self) -> "Journal":
        """For a test that shares the cluster. Others leave its entries alone for as long as it lives."""
        return Journal(self._folder, ProcessId.of(os.getpid()))

    def add(self, fault: Action) -> None:
        entry = {"fault": fault.name, "fields": asdict(fault)} | ({"owner": self._owner} if self._owner else {})
        store(self._folder / f"{time.time_ns()}.json", FORMAT_VERSION, entry)

    def entries(self) -> list[Path]:
        """Newest first, which is the order of undoing."""
        return sorted(filter(self._is_ours_to_undo, self._folder.glob("[0-9]*.json")), reverse=True)

    def _is_ours_to_undo(self, entry: Path) -> bool:
        try:
            owner = restore(entry, FORMAT_VERSION).get("owner")
        except FileNotFoundError:  # its owner has just undone it
            return False
        if owner and owner[0] == os.getpid():
            return True
        return not self._owner and not (owner and ProcessId(*owner).alive)

    def heal(self, access: Access) -> None:
        """Undo what a dead or interrupted process left, and check that the cluster works."""
        faults = {entry: _read(entry) for entry in self.entries()}
        # Whatever needs no API server goes first: the others may not work until it is back.
        for fault in sorted(faults.values(), key=lambda fault: fault.needs is None):
            with access.steps.step(f"Undo a fault that was left behind: {fault.title}", "phase"):
                fault.undo(access)
        self.close(access, always_check=not self._owner)

    def close(self, access: Access, *, always_check: bool = False) -> None:
        """Strike out faults that have been undone, once the cluster has been shown to work."""
        faults = {entry: _read(entry) for entry in self.entries()}
        if always_check or any(fault.disturbs_cluster for fault in faults.values()):
            check_healthy(access, [node for fault in faults.values() for node in fault.touched_nodes()])
        for entry in faults:
            entry.unlink()


def _read(entry: Path) -> Action:
    content = restore(entry, FORMAT_VERSION)
    # A fault is known once its module is imported, and `seatrial gc` has no other reason to import one.
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f"{__package__}.{module.name}")
    if content["fault"] not in _BY_NAME:
        raise UsageError(f"{entry} names the fault {content['fault']}, which this seatrial lacks. Upgrade seatrial.")
    return _BY_NAME[content["fault"]](**content["fields"])


@contextlib.contextmanager
def injected(fault: Action, access: Access, journal: Journal) -> Iterator[None]:
    """Hold a fault for the block."""
    if fault.needs:
        access.provider.require(fault.needs)
    if journal.entries() and not journal.active:  # left by an error that the test caught
        journal.heal(access)
    journal.add(fault)
    journal.active.append(fault)
    try:
        with access.steps.step(fault.title, "fault"):
            try:
                fault.inject(access)
                access.steps.note(" on ".join(filter(None, ["It has taken effect", ", ".join(fault.touched_nodes())])))
                yield
            except BaseException:
                # The entry stays, so teardown checks the healing, and its trouble cannot hide this failure.
                with contextlib.suppress(Exception):
                    fault.undo(access)
                raise
            fault.undo(access)
    finally:
        journal.active.remove(fault)
    with access.steps.step("Check that the cluster has healed", healing=True):
        fault.check_undone(access)
        if not journal.active:  # inside another fault, the cluster cannot be healthy yet
            journal.close(access)
