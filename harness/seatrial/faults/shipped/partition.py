"""A cut between a member and its peers, wherever they move and whichever Service leads to them."""

import contextlib
import threading
from collections.abc import Callable, Collection, Iterable
from dataclasses import KW_ONLY, dataclass

from seatrial.faults.cut import Cut
from seatrial.faults.draws import MEMBERS, Area, Draw
from seatrial.faults.journalled import JournalledFault
from seatrial.faults.site import Site
from seatrial.faults.targets import MemberTarget, pods_of
from seatrial.model import kinds
from seatrial.model.checks import Check
from seatrial.model.errors import SeatrialError, Unsupported, UsageError
from seatrial.model.objects import Obj, dig, name_of
from seatrial.model.pods import slices_of
from seatrial.model.promises import Promises
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.waiter import Cancelled
from seatrial.provision.access import Access

_LOOK_EVERY = 0.5


@dataclass(unsafe_hash=True)
class Partition(Cut):
    """Cut a member off from its peers, and from the API server, through which some elect. Clients still reach it.

    With `from_operator`, the operator cannot reach it either. One that elects by itself needs that to see a failure.

    Example::

        with cluster.inject(Partition(db.replica), seconds=30):
            writes.wait_flowing()
    """

    target: MemberTarget
    _: KW_ONLY
    from_operator: bool = False

    draws = (
        Draw(
            "partition",
            "cut {whom} off from its peers",
            at=MEMBERS,
            weight=3,
            relies_on=Area.NODES | Area.TARGET,
            needs=("replica",),
        ),
    )

    def aim(self, site: Site) -> JournalledFault:
        pod = pods_of(self.target, site)[0]
        db = next((db for db in site.databases.values() if name_of(pod) in (m.name for m in db.members())), None)
        if not db:
            raise UsageError(f"Only a member of a database can be partitioned, and Pod/{name_of(pod)} is none.")

        def peers() -> list[str]:
            return [peer.address for peer in db.members() if peer.name != name_of(pod)]

        def operator_pods() -> list[Obj]:
            return site.operator.pods(site.access) if self.from_operator else []

        def operators() -> list[str]:
            return [dig(each, "status.podIP", "") for each in operator_pods() if not dig(each, "spec.hostNetwork")]

        if not (now := peers()):
            raise Unsupported("a database of one member has no peers to be cut off from")
        if any(dig(each, "spec.hostNetwork") for each in operator_pods()):
            text = "a cut from the operator: it has its node's address, as the kubelet does"
            Check("not checked", text).announce(site.access.steps)
        self.between_api_and(
            [pod], "Partition a member from its peers" + " and the operator" * bool(operators()), site.access
        )
        self.probes += [(address, db.profile.connection(db.name).port) for address in now if address]
        self._cut_from: Callable[[], list[str]] = lambda: peers() + operators()
        self._open: list[tuple[str, int]] = []
        self._over = threading.Event()
        self._follower: threading.Thread | None = None
        return self

    def promised_pause(self, promises: Promises, *, hits_primary: bool) -> str | None:
        return "" if hits_primary and not promises.partition_failover else None

    def inject(self, access: Access) -> None:
        self.blocked += self._new_ways(access)
        super().inject(access)
        self._follower = threading.Thread(target=self._follow, args=(access,), name="seatrial partition", daemon=True)
        self._follower.start()

    def in_effect(self, access: Access) -> Verdict:
        self._stop_following()
        if (verdict := super().in_effect(access)) and self._open:
            return Verdict(False, f"no rule blocked {', '.join(address for address, _ in self._open)}")
        return verdict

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
        namespace, peers = self.targets[0]["namespace"], set(filter(None, self._cut_from()))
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
