"""What a deleted database leaves: in its namespace, in the operator's, and outside any."""

import json
import re
from collections.abc import Callable, Collection
from typing import Any

from seatrial import (
    Cluster,
    Condition,
    Database,
    InfrastructureError,
    Kind,
    Profile,
    Ref,
    State,
    Verdict,
    WaitTimeout,
    field_of,
)

from .volumes import CLAIM

Obj = dict[str, Any]

KEPT_SECONDS = 5
"""For the garbage collector to reach a claim that should have been kept."""
REMOVAL_SECONDS = 180
_VOLUME = Kind("v1", "PersistentVolume")
_TEST_NAMESPACE = re.compile(r"seatrial-[0-9a-f]{8}(?:-own)?\b")
# Kubernetes makes or removes these by itself.
_NOT_THE_OPERATORS = {"IPAddress", "VolumeAttachment", "CertificateSigningRequest", "Node", "CSINode"}


class Inventory:
    """Taken before the database is made."""

    def __init__(self, cluster: Cluster, profile: Profile) -> None:
        self._cluster, self._operator_namespace = cluster, profile.operator_namespace
        self._domains = {_domain(kind.group) for kind in (profile.kind, *profile.related_kinds)}
        self._before = {obj["metadata"].get("uid") for obj in (*cluster.objects(), *self._outside())}

    def assert_nothing_left(self, db: Database, claims: Collection[str]) -> None:
        """`claims` are those that its members had."""
        keeps, made = db.profile.promises.keeps_volumes, db.profile.resource(db.spec)
        applied = [made] if isinstance(made, dict) else made
        own = {str(Ref.of(obj)) for obj in applied if Kind.of(obj) != db.profile.kind}

        def is_left(obj: Obj) -> bool:
            is_expected = obj["metadata"].get("uid") in self._before or str(Ref.of(obj)) in own
            return not (is_expected or (keeps and Kind.of(obj) == CLAIM))

        await_none_left(db, "leave nothing behind", lambda: list(filter(is_left, self._cluster.objects())))
        if keeps:
            self._assert_kept(db, claims)
        new: list[Obj] = []

        def leaked() -> list[Obj]:
            new[:] = filter(is_left, self._outside())
            return [obj for obj in new if self._is_of_this_test(obj) and self._is_the_operators(obj, keeps=keeps)]

        await_none_left(db, "leave nothing outside its namespace", leaked)
        if not keeps:
            self._await_reclaiming(db, [obj for obj in new if self._is_released_volume(obj)])
        self._cluster.report("passed", "nothing is left in the database's namespace, in the operator's, or outside any")
        if unclear := list(filter(self._is_unclear, new)):
            text = f"whether the operator left {_listed(unclear)}: new since the test began, but of no known owner"
            self._cluster.report("not checked", text)

    def _outside(self) -> list[Obj]:
        found = [*self._cluster.objects(self._operator_namespace), *self._cluster.objects("")]
        return [obj for obj in found if obj["kind"] not in _NOT_THE_OPERATORS]

    def _is_of_this_test(self, obj: Obj) -> bool:
        """The namespace's name is random, so whatever holds it was made for this test.

        A kind of some third party may be its own bookkeeping, such as a network plugin's identity of a pod.
        """
        group = Kind.of(obj).group
        is_built_in = "." not in group or group.endswith(".k8s.io")
        return self._cluster.namespace in json.dumps(obj) and (is_built_in or _domain(group) in self._domains)

    def _is_unclear(self, obj: Obj) -> bool:
        """Other tests run beside this one, and their databases have the same name."""
        named = _TEST_NAMESPACE.findall(json.dumps(obj))
        if self._cluster.namespace in named:
            return not self._is_of_this_test(obj)
        return not named and not Ref.of(obj).namespace

    def _is_released_volume(self, obj: Obj) -> bool:
        is_ours = Kind.of(obj) == _VOLUME and field_of(obj, "spec.claimRef.namespace") == self._cluster.namespace
        return is_ours and not self._cluster.get(CLAIM, field_of(obj, "spec.claimRef.name"))

    def _is_the_operators(self, obj: Obj, *, keeps: bool) -> bool:
        """To remove. A volume is so only if it is retained, and its storage class did not ask for that."""
        if Kind.of(obj) != _VOLUME:
            return True
        if keeps or not self._is_released_volume(obj) or not _is_retained(obj):
            return False
        name = field_of(obj, "spec.storageClassName")
        storage_class = self._cluster.get("StorageClass", name) if name else None
        return bool(field_of(storage_class, "reclaimPolicy") != "Retain")

    def _await_reclaiming(self, db: Database, volumes: list[Obj]) -> None:
        if retained := list(filter(_is_retained, volumes)):
            text = f"{_listed(retained)} left behind, as the storage class has the reclaim policy Retain"
            self._cluster.report("allowed", text)
        doomed = [Ref.of(volume).name for volume in volumes if not _is_retained(volume)]

        def left() -> list[Obj]:
            now = (self._cluster.get(_VOLUME, name) for name in doomed)
            return [volume for volume in now if volume and self._is_released_volume(volume)]

        try:
            await_none_left(db, "have its released volumes reclaimed", left)
        except WaitTimeout as error:  # that is the provisioner's work
            raise InfrastructureError(str(error)) from None

    def _assert_kept(self, db: Database, claims: Collection[str]) -> None:
        def kept(state: State) -> Verdict:
            now = {name: state.get(CLAIM, name) for name in sorted(claims)}
            lost = [f"{CLAIM.name}/{name}" for name, c in now.items() if not c or "deletionTimestamp" in c["metadata"]]
            return Verdict(not lost, f"{', '.join(lost)} went with it" if lost else "")

        if not claims:
            self._cluster.report("not checked", "the promise keeps_volumes: no member had a volume claim")
            return
        db.holds(Condition("leave its volume claims, as keeps_volumes promises", kept), seconds=KEPT_SECONDS)
        self._cluster.report("passed", f"{len(claims)} volume claims are kept, as promised")


def await_none_left(db: Database, expectation: str, leftovers: Callable[[], list[Obj]]) -> None:
    def gone(_: State) -> Verdict:
        left = _listed(leftovers())
        return Verdict(not left, f"left behind: {left}" if left else "")

    db.wait(Condition(expectation, gone), timeout=REMOVAL_SECONDS)


def _domain(group: str) -> str:
    return ".".join(group.split(".")[-2:])


def _is_retained(volume: Obj) -> bool:
    return bool(field_of(volume, "spec.persistentVolumeReclaimPolicy") == "Retain")


def _listed(objects: list[Obj]) -> str:
    return ", ".join(str(Ref.of(obj)) for obj in objects)
