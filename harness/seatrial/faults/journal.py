"""Saves each fault before it is injected, so that another process can undo it."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from seatrial.faults.health import check_healthy
from seatrial.faults.journalled import JournalledFault
from seatrial.faults.own import OwnFault
from seatrial.faults.shipped import every_kind
from seatrial.host.process import ProcessId
from seatrial.host.stored import restore, store
from seatrial.model.errors import Inconclusive, UsageError
from seatrial.profile.handles import Cluster
from seatrial.provision.access import Access

FORMAT_VERSION = 1


class Journal:
    """One file per fault, written before the fault is injected: SIGKILL runs no `finally`."""

    def __init__(
        self, folder: Path, cluster_in: Callable[[Access, str], Cluster], owner: ProcessId | None = None
    ) -> None:
        """`cluster_in` gives a user's fault the handle with which to undo itself."""
        self._folder, self._cluster_in, self._owner = folder, cluster_in, owner
        self.active: list[JournalledFault] = []
        """The faults that this process holds now."""

    def of_this_process(self) -> "Journal":
        """For a test that shares the cluster. Others leave its entries alone for as long as it lives."""
        return Journal(self._folder, self._cluster_in, ProcessId.of(os.getpid()))

    def add(self, fault: JournalledFault) -> None:
        fields = {name: getattr(fault, name) for name in fault.saved}
        entry = {"fault": fault.name, "fields": fields} | ({"owner": self._owner} if self._owner else {})
        store(self._folder / f"{time.time_ns()}.json", FORMAT_VERSION, entry)

    def entries(self) -> list[Path]:
        """Newest first, which is the order of undoing."""
        return sorted(filter(self._is_ours_to_undo, self._folder.glob("[0-9]*.json")), reverse=True)

    def read(self, entry: Path) -> JournalledFault:
        content = restore(entry, FORMAT_VERSION)
        kinds: list[type[JournalledFault]] = [*every_kind(), OwnFault]
        known = {kind.name: kind for kind in kinds if "name" in vars(kind)}
        if (name := content["fault"]) not in known:
            raise UsageError(f"{entry} names the fault {name}, which this seatrial lacks. Upgrade seatrial.")
        fault = object.__new__(known[name])  # its constructor takes targets, and the entry holds what they led to
        vars(fault).update(content["fields"], cluster_in=self._cluster_in)
        return fault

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
        faults = {entry: self.read(entry) for entry in self.entries()}
        # Whatever needs no API server goes first: the others may not work until it is back.
        for fault in sorted(faults.values(), key=lambda fault: fault.needs is None):
            with access.steps.step(f"Undo a fault that was left behind: {fault.title}", "phase"):
                fault.undo(access)
        self.close(access, always_check=not self._owner)

    def close(self, access: Access, *, always_check: bool = False) -> None:
        """Strike out faults that have been undone, once the cluster has been shown to work."""
        faults = {entry: self.read(entry) for entry in self.entries()}
        if always_check or any(fault.disturbs_cluster for fault in faults.values()):
            check_healthy(access, [node for fault in faults.values() for node in fault.nodes])
        for entry in faults:
            entry.unlink()


def require_held(fault: JournalledFault, access: Access) -> None:
    if not (verdict := fault.in_effect(access)):
        raise Inconclusive(f"{fault.title}: the fault did not hold to its end, for {verdict.seen}.")


@contextlib.contextmanager
def injected(fault: JournalledFault, access: Access, journal: Journal) -> Iterator[None]:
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
                access.steps.note(" on ".join(filter(None, ["It has taken effect", ", ".join(fault.nodes)])))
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
