"""What a deleted database leaves: in its namespace, in the operator's, and outside any."""

import json
from collections.abc import Callable, Collection, Iterator

from seatrial.api.cluster import Cluster
from seatrial.api.database import Database
from seatrial.model import kinds
from seatrial.model.checks import Check
from seatrial.model.errors import ApiError, InfrastructureError, SeatrialError, WaitTimeout
from seatrial.model.marks import HELPER_LABEL, TEST_NAMESPACE
from seatrial.model.objects import Kind, Obj, Ref, dig, is_terminating, labels_of, name_of, namespace_of, uid_of
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait

KEPT_SECONDS = 5
"""For the garbage collector to reach a claim that should have been kept."""
REMOVAL_SECONDS = 180
# Kubernetes makes or removes these by itself.
_NOT_THE_OPERATORS = {"Event", "IPAddress", "VolumeAttachment", "CertificateSigningRequest", "Node", "CSINode"}


class Inventory:
    """Taken before the database is made."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._kube, self._steps = cluster, cluster._access.kube, cluster._access.steps
        profile = cluster._the_operator().profile
        self._operator_namespace = profile.operator_namespace
        self._domains = {_domain(kind.group) for kind in (profile.kind, *profile.related_kinds)}
        self._kinds = [kind for kind in self._kube.served_kinds() if kind.name not in _NOT_THE_OPERATORS]
        self._unlisted: set[str] = set()
        self._before = {uid_of(obj) for obj in (*cluster._every_object(), *self._outside())}

    def assert_nothing_left(self, db: Database, claims: Collection[str]) -> None:
        """`claims` are those that its members had."""
        keeps = db.profile.promises.keeps_volumes
        own = {Ref.of(obj)._replace(namespace="") for obj in db.profile._objects(db.spec)} - {
            db._subject._replace(namespace="")
        }

        def is_left(obj: Obj) -> bool:
            is_expected = uid_of(obj) in self._before or Ref.of(obj)._replace(namespace="") in own
            return not (is_expected or HELPER_LABEL in labels_of(obj) or (keeps and Kind.of(obj) == kinds.CLAIM))

        await_none_left(db, lambda: list(filter(is_left, self._cluster._every_object())))
        if keeps:
            self._assert_kept(db, claims)
        new: list[Obj] = []

        def leaked() -> list[Obj]:
            new[:] = filter(is_left, self._outside())
            return [obj for obj in new if self._is_of_this_test(obj) and self._is_the_operators(obj, keeps=keeps)]

        await_none_left(db, leaked, f"everything of {db._subject} outside its namespace")
        if not keeps:
            self._await_reclaiming(db, [obj for obj in new if self._is_released_volume(obj)])
        Check("passed", "nothing is left in the database's namespace, in the operator's, or outside any").announce(
            self._steps
        )
        if unclear := list(filter(self._is_unclear, new)):
            text = f"whether the operator left {_listed(unclear)}: new since the test began, but of no known owner"
            Check("not checked", text).announce(self._steps)
        if self._unlisted:
            text = (
                f"leftovers outside the namespace, of kinds that cannot be listed: {', '.join(sorted(self._unlisted))}"
            )
            Check("not checked", text).announce(self._steps)

    def _outside(self) -> Iterator[Obj]:
        for kind in self._kinds:
            try:
                yield from self._kube.list(kind, self._operator_namespace)  # which a cluster-scoped kind ignores
            except ApiError as error:
                if error.status not in (403, 404, 405):
                    raise
                self._unlisted.add(kind.name)

    def _is_of_this_test(self, obj: Obj) -> bool:
        """The namespace's name is random, so whatever holds it was made for this test.

        A kind of some third party may be its own bookkeeping, such as a network plugin's identity of a pod.
        """
        group = Kind.of(obj).group
        is_built_in = "." not in group or group.endswith(".k8s.io")
        return self._cluster.namespace in json.dumps(obj) and (is_built_in or _domain(group) in self._domains)

    def _is_unclear(self, obj: Obj) -> bool:
        """Other tests run beside this one, and their databases have the same name."""
        named = TEST_NAMESPACE.findall(json.dumps(obj))
        if self._cluster.namespace in named:
            return not self._is_of_this_test(obj)
        return not named and not namespace_of(obj)

    def _is_released_volume(self, obj: Obj) -> bool:
        is_ours = Kind.of(obj) == kinds.VOLUME and dig(obj, "spec.claimRef.namespace") == self._cluster.namespace
        return is_ours and not self._cluster.get(kinds.CLAIM, dig(obj, "spec.claimRef.name"))

    def _is_the_operators(self, obj: Obj, *, keeps: bool) -> bool:
        """To remove. A volume is so only if it is retained, and its storage class did not ask for that."""
        if Kind.of(obj) != kinds.VOLUME:
            return True
        if keeps or not self._is_released_volume(obj) or not _is_retained(obj):
            return False
        name = dig(obj, "spec.storageClassName")
        storage_class = self._kube.get(kinds.STORAGE_CLASS, "", name) if name else None
        return bool(dig(storage_class, "reclaimPolicy") != "Retain")

    def _await_reclaiming(self, db: Database, volumes: list[Obj]) -> None:
        if retained := list(filter(_is_retained, volumes)):
            text = f"{_listed(retained)} left behind, as the storage class has the reclaim policy Retain"
            Check("allowed", text).announce(self._steps)
        doomed = [name_of(volume) for volume in volumes if not _is_retained(volume)]

        def left() -> list[Obj]:
            now = (self._kube.get(kinds.VOLUME, "", name) for name in doomed)
            return [volume for volume in now if volume and self._is_released_volume(volume)]

        await_none_left(db, left, "the released volumes", failure=InfrastructureError)

    def _assert_kept(self, db: Database, claims: Collection[str]) -> None:
        def kept(view: View) -> Verdict:
            now = {name: view.get(kinds.CLAIM, name) for name in sorted(claims)}
            lost = [f"{kinds.CLAIM.name}/{name}" for name, claim in now.items() if not claim or is_terminating(claim)]
            return Verdict(not lost, f"{', '.join(lost)} went with it" if lost else "")

        if not claims:
            Check("not checked", "the promise keeps_volumes: no member had a volume claim").announce(self._steps)
            return
        what = f"{db._subject} would leave its volume claims, as keeps_volumes promises"
        db._access.waiter.throughout(Wait(what=what, check=kept, stable_for=KEPT_SECONDS, early_stop=False))
        Check("passed", f"{len(claims)} volume claims are kept, as promised").announce(self._steps)


def await_none_left(
    db: Database, leftovers: Callable[[], list[Obj]], what: str = "", failure: type[SeatrialError] = WaitTimeout
) -> None:
    def gone(_: View) -> Verdict:
        left = _listed(leftovers())
        return Verdict(not left, f"left behind: {left}" if left else "")

    what = f"{what or f'everything of {db._subject}'} to be removed"
    db._access.waiter.until(
        Wait(what=what, check=gone, subject=db._subject, timeout=REMOVAL_SECONDS, every=2, failure=failure)
    )


def _domain(group: str) -> str:
    return ".".join(group.split(".")[-2:])


def _is_retained(volume: Obj) -> bool:
    return bool(dig(volume, "spec.persistentVolumeReclaimPolicy") == "Retain")


def _listed(objects: list[Obj]) -> str:
    return ", ".join(str(Ref.of(obj)) for obj in objects)
