"""Makes and changes the custom resource of one database, and remembers what was asked for."""

import contextlib
import json
import time
from collections.abc import Iterator
from dataclasses import replace

from seatrial.handles.cluster import Cluster
from seatrial.handles.database_waits import DatabaseWaits
from seatrial.handles.pending_patch import PendingPatch
from seatrial.handles.tracked import Tracked
from seatrial.model import kinds
from seatrial.model.errors import ApiError, OperatorFailure, Unsupported, UsageError
from seatrial.model.merging import leaves_of, merged
from seatrial.model.objects import Kind, Obj, dig
from seatrial.model.pods import describe_pods, statuses_of
from seatrial.observe.wait.conditions import Condition, Verdict
from seatrial.profile.profile import Profile, custom_resource, objects_of
from seatrial.profile.state import Spec, State
from seatrial.profile.support import broken, can_change, require
from seatrial.provision.install.images import Images

_CANNOT_PULL = ("ErrImagePull", "ImagePullBackOff")
_HELD_BACK_SECONDS = 60


class Changes:
    def __init__(self, db: Tracked, cluster: Cluster, images: Images, waits: DatabaseWaits, handle: object) -> None:
        """`handle` is the `Database` that the profile's methods get."""
        self._db, self._cluster, self._images, self._waits, self._handle = db, cluster, images, waits, handle
        self._is_asking = False

    def create(self, patch: Obj) -> None:
        db = self._db
        if not isinstance(patch, dict):
            raise UsageError(f"database: patch is a dict, such as {{'spec': {{...}}}}, not {patch!r}.")
        objects = objects_of(db.profile, db.spec)
        place = [Kind.of(obj) for obj in objects].index(db.profile.kind)
        objects[place] = merged(objects[place], patch)
        with self._cluster.step(f"Create {db}"), self._refusal_is_the_operators("create"):
            self._cluster.apply(objects)
        self._adopt(patch, objects[place])

    def patch(self, patch: Obj) -> None:
        db = self._db
        # `ready` sees a size or a version in the members themselves, and metadata asks nothing of the operator.
        is_followed = not self._is_asking and isinstance(patch, dict) and bool(patch.keys() - {"metadata"})
        before = (
            db.current_state(lambda state: PendingPatch(state, self._cluster.timeout_scale)) if is_followed else None
        )
        with self._refusal_is_the_operators("change"):
            patched = self._cluster.patch(db.profile.kind, db.spec.name, patch)
        if before and dig(patched, "metadata.generation") != before.generation:
            if not self._waits.pending:
                self._waits.pending, self._waits.patched_at = before, time.time()
            self._adopt(patch, patched)

    def upgrade(self, version: str | None) -> None:
        db = self._db
        if version is None and len(db.profile.versions) < 2:
            require(db.profile, "upgrade")
        new = at_version(db.profile, self._images, db.spec, version or db.profile.versions[1])
        self._ask_for(new, "version", new.version)

    def scale(self, replicas: int, component: str) -> None:
        spec = self._db.spec
        if not component:
            self._ask_for(replace(spec, replicas=replicas), "replicas", replicas)
        elif component in spec.components:
            new = replace(spec, components={**spec.components, component: replicas})
            self._ask_for(new, f"{component} replicas", replicas)
        else:
            known = ", ".join(spec.components) or "none"
            raise UsageError(f"scale: {component!r} is not among the profile's components(), which are: {known}.")

    def break_image(self) -> None:
        db, new = self._db, broken(self._db.spec)
        self._ask_for(new, "version", new.version)
        noticed_at, is_held_back = float("inf"), False

        def is_stuck(state: State) -> Verdict:
            nonlocal noticed_at, is_held_back
            noticed_at = min(noticed_at, time.monotonic()) if _is_checking_first(state, db.profile) else float("inf")
            is_held_back = time.monotonic() > noticed_at + _HELD_BACK_SECONDS * self._cluster.timeout_scale
            return Verdict(True) if is_held_back else _is_stuck_pulling(state)

        self._waits.until(Condition("have a member stuck on the missing image", is_stuck), early_stop=False)
        if is_held_back:
            error = OperatorFailure(f"The operator has seen the missing image of {db}, and keeps it from the members")
            error.cause = "image.held-back"
            raise error

    def adopt_from(self, resource: Obj) -> bool:
        """Expect the size and the version that the live resource asks for. Returns whether they are new."""
        before = self._db.spec
        self._adopt(resource.get("spec", {}), resource)
        return self._db.spec != before

    def _ask_for(self, new: Spec, aspect: str, value: object) -> None:
        db, old = self._db, self._db.spec
        if new != old and not can_change(db.profile, old, new):
            raise Unsupported(f"the profile {type(db.profile).__name__} cannot change the {aspect} of a database")
        self._expect(new)
        self._is_asking, self._waits.asked_at = True, time.time()
        try:
            with self._cluster.step(f"Set the {aspect} of {db} to {value}"):
                db.profile.change(self._handle, old, new)
        except OperatorFailure as error:
            if isinstance(error.__context__, ApiError):  # it was refused, so `ready` must not wait for it
                db.spec = old
            raise
        finally:
            self._is_asking = False

    def _expect(self, new: Spec) -> None:
        self._db.earlier_images |= {
            status["image"] for member in self._db.members() for status in statuses_of(member.pod)
        }
        self._db.spec = new

    def _adopt(self, patch: Obj, patched: Obj) -> None:
        """A patch may set the very field that `scale` or `upgrade` sets."""
        db, live = self._db, dict(leaves_of(patched))

        def is_set(new: Spec, telling: object) -> bool:
            with contextlib.suppress(Exception):  # a profile need not know every size
                old, wanted = (dict(leaves_of(custom_resource(db.profile, spec))) for spec in (db.spec, new))
                return any(
                    old.get(path) != v == live.get(path) and str(telling) in str(v) for path, v in wanted.items()
                )
            return False

        for size in {value for _, value in leaves_of(patch) if type(value) is int and 0 < value < 100}:
            if is_set(resized := replace(db.spec, replicas=size), size):
                self._expect(resized)
            for component in db.spec.components:
                if is_set(resized := replace(db.spec, components={**db.spec.components, component: size}), size):
                    self._expect(resized)
        for version in (version for version in db.profile.versions if version in json.dumps(patch)):
            if is_set(upgraded := at_version(db.profile, self._images, db.spec, version), version):
                self._expect(upgraded)

    @contextlib.contextmanager
    def _refusal_is_the_operators(self, verb: str) -> Iterator[None]:
        """A webhook or a schema that refuses the resource is no trouble of the infrastructure."""
        try:
            yield
        except ApiError as error:
            if error.status not in (400, 403, 422, 500):
                raise
            headline = f"Could not {verb} {self._db}. {error}"
            raise self._db.access.evidence.explained(OperatorFailure, headline, self._db.subject) from None


def at_version(profile: Profile, images: Images, spec: Spec, version: str) -> Spec:
    images.require(wanted := profile.images(version))
    images.deliver()
    return replace(spec, version=version, images=tuple(images.replacement(i) or i for i in wanted), broken=False)


def _is_checking_first(state: State, profile: Profile) -> bool:
    """Every member is well on its old image, while another pod tries the new one or the status speaks of it."""
    is_spared = all(member.is_ready and not profile.runs(member, state.spec) for member in state.members)
    is_named = state.spec.version in json.dumps(state.resource.get("status"))
    return is_spared and (is_named or any(map(_cannot_pull, state.list(kinds.POD))))


def _cannot_pull(pod: Obj) -> bool:
    return any(dig(status, "state.waiting.reason") in _CANNOT_PULL for status in statuses_of(pod))


def _is_stuck_pulling(state: State) -> Verdict:
    for member in state.members:
        if _cannot_pull(member.pod):
            return Verdict(not member.is_ready, f"{member.name} cannot pull its image")
    return Verdict(False, describe_pods(member.pod for member in state.members))
