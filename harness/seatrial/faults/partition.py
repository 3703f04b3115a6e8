"""A cut between a member and its peers, wherever they move and whichever Service leads to them."""

import contextlib
import threading
from collections.abc import Callable, Collection, Iterable
from dataclasses import InitVar, dataclass

from seatrial.faults.pods import Cut
from seatrial.model import kinds
from seatrial.model.errors import Inconclusive, SeatrialError
from seatrial.model.objects import Obj, dig, name_of
from seatrial.model.pods import slices_of
from seatrial.observe.wait.waiter import Cancelled
from seatrial.provision.access import Access

_LOOK_EVERY = 0.5


@dataclass
class Partition(Cut):
    """The journal knows it as a cut, and undoes it as one."""

    peers: InitVar[Callable[[], Collection[str]]] = list
    """Their addresses now."""

    def __post_init__(self, just_before: Callable[[], object] | None, peers: Callable[[], Collection[str]]) -> None:
        super().__post_init__(just_before)
        self._peers = peers
        self._open: list[tuple[str, int]] = []
        self._over = threading.Event()
        self._follower: threading.Thread | None = None

    def inject(self, access: Access) -> None:
        self.blocked += self._new_ways(access)
        super().inject(access)
        self._follower = threading.Thread(target=self._follow, args=(access,), name="seatrial partition", daemon=True)
        self._follower.start()

    def check_held(self, access: Access) -> None:
        self._stop_following()
        super().check_held(access)
        if self._open:
            addresses = ", ".join(address for address, _ in self._open)
            raise Inconclusive(f"{self.title}: the fault did not hold to its end, for {addresses} was not blocked.")

    def undo(self, access: Access) -> None:
        self._stop_following()
        super().undo(access)

    def _stop_following(self) -> None:
        self._over.set()
        if self._follower:
            self._follower.join()

    def _follow(self, access: Access) -> None:
        """An address stays blocked: a pod that the API no longer lists may still run."""
        while not self._over.wait(_LOOK_EVERY):
            with contextlib.suppress(SeatrialError, Cancelled):  # the next round tries again
                self._open = self._new_ways(access)
                if self._open and not self._order(access, "block", blocked=self._open):
                    self.blocked += self._open
                    self._open = []

    def _new_ways(self, access: Access) -> list[tuple[str, int]]:
        namespace, peers = self.targets[0]["namespace"], set(filter(None, self._peers()))
        services, slices = access.waiter.look(
            "the Services",
            lambda view: [view.list(kind, namespace=namespace) for kind in (kinds.SERVICE, kinds.ENDPOINT_SLICE)],
        )
        ways = peers | services_to(peers, services, slices)
        return [(address, 0) for address in sorted(ways) if (address, 0) not in self.blocked]


def services_to(peers: set[str], services: Iterable[Obj], slices: Collection[Obj]) -> set[str]:
    """Their addresses. Inside the member's pod, where the rules are, these are not yet translated to a peer's."""

    def leads_to_a_peer(service: Obj) -> bool:
        endpoints = (
            endpoint for part in slices_of(name_of(service), slices) for endpoint in dig(part, "endpoints", [])
        )
        return any(peers.intersection(endpoint["addresses"]) for endpoint in endpoints)

    return {dig(service, "spec.clusterIP", "") for service in filter(leads_to_a_peer, services)} - {"", "None"}
