"""What the `database` fixture makes."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from typing import Any, TypeVar

from seatrial.api.cluster import Cluster
from seatrial.api.disruptions import Disruption
from seatrial.api.final_checks import FinalChecks
from seatrial.api.member_log import MemberLog
from seatrial.api.profile import Profile
from seatrial.api.readiness import ready
from seatrial.api.state import History, Member, Spec, State
from seatrial.faults import pods
from seatrial.model.errors import ApiError, OperatorFailure, Unsupported, UsageError
from seatrial.model.objects import Obj, Ref, dig
from seatrial.model.pods import is_ready, state_of, statuses_of
from seatrial.observe.wait.conditions import Condition, ObjectCondition, Verdict, as_condition, deleted, judge
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import DEFAULT_TIMEOUT, Wait
from seatrial.workload.client_pod import NoAnswer
from seatrial.workload.clients import Clients
from seatrial.workload.workload import Workload
from seatrial.workload.writes import Writes

Check = Callable[[State], Verdict | bool] | ObjectCondition
Result = TypeVar("Result")

_CREATE_TIMEOUT = 600.0
_CANNOT_PULL = ("ErrImagePull", "ImagePullBackOff")


class Database:
    """One database of the test's profile, in the test's namespace."""

    def __init__(
        self, cluster: Cluster, name: str, replicas: int | None, version: str | None, checks: FinalChecks
    ) -> None:
        self.cluster, self.name = cluster, name
        self.profile = cluster._the_operator().profile
        self._access = cluster._access
        self._subject = Ref(self.profile.kind.name, cluster.namespace, name)
        self._former_primary: str | None = None
        self._earlier_images: set[str] = set()
        self._checks = checks
        self._log = MemberLog(cluster, lambda: self._state(View(self._access.waiter.mirror, cluster.namespace)))
        blank = Spec(name=name, namespace=cluster.namespace, replicas=replicas or self.profile.replicas, version="")
        self.spec = self._at_version(blank, version or self.profile.versions[0])
        self._workload = self._new_workload()
        checks.workloads.append(self._workload)
        cluster._before_fault.append(self._remember_primary)

    def wait(
        self, condition: Check, *, timeout: float = DEFAULT_TIMEOUT, stable_for: float = 0, early_stop: bool = True
    ) -> None:
        """`ready` also means that the database has answered through its Service, and has no second primary."""
        wait = self._wait(condition, timeout=timeout, stable_for=stable_for, early_stop=early_stop)
        self._access.waiter.until(wait)
        if condition is ready:
            self._confirm_ready(wait)

    @contextlib.contextmanager
    def waiting(self, condition: Check, *, timeout: float = DEFAULT_TIMEOUT) -> Iterator[None]:
        """Begin a wait now, run the block beside it, and finish the wait afterwards."""
        wait = self._wait(condition, timeout=timeout)
        with ThreadPoolExecutor(1, "seatrial wait") as pool:
            result = pool.submit(self._access.waiter.until, wait)
            try:
                yield
                result.result()
                if condition is ready:
                    self._confirm_ready(wait)
            finally:
                wait.cancelled.set()
                with self._access.waiter.mirror.changed:
                    self._access.waiter.mirror.changed.notify_all()

    def holds(self, condition: Check, *, seconds: float) -> None:
        """Fail as soon as the condition stops holding within this time."""
        wait = self._wait(condition, stable_for=seconds, timeout=seconds + DEFAULT_TIMEOUT, early_stop=False)
        self._access.waiter.throughout(replace(wait, what=f"{self._subject} would {_of_state(condition).expectation}"))

    def members(self) -> list[Member]:
        return self._look(lambda state: state.members)

    def primary(self) -> Member:
        """Waits until there is one. A database of one member needs no `primary` in its profile."""
        found: list[Member] = []

        def has_primary(state: State) -> Verdict:
            alone = self.profile.member_count(state.spec) == 1
            found[:] = [member for member in state.members if alone or member.name == self.profile.primary(state)]
            return Verdict(bool(found), f"it is {found[0].name}" if found else "it has none")

        self.wait(Condition("have a primary", has_primary))
        return found[0]

    def patch(self, patch: Obj) -> None:
        """A JSON merge patch of the custom resource."""
        with self._refusal_is_the_operators("change"):
            self.cluster.patch(self.profile.kind, self.name, patch)

    def annotate(self, key: str, value: str | None) -> None:
        self.patch({"metadata": {"annotations": {key: value}}})

    def upgrade(self, version: str | None = None) -> None:
        """Ask for a version, by default the profile's newer one. Follow it with `wait(ready)`."""
        if version is None and len(self.profile.versions) < 2:
            raise Unsupported(f"the profile {type(self.profile).__name__} names only one version")
        self._change(self._at_version(self.spec, version or self.profile.versions[1]), "version")

    def scale(self, replicas: int) -> None:
        """Ask for this many members. Follow it with `wait(ready)`."""
        self._change(replace(self.spec, replicas=replicas), "replicas")

    def break_image(self) -> None:
        """Roll out an image that does not exist, and return once a member is stuck on it."""
        version = f"{self.spec.version}-broken"
        images = tuple(f"seatrial.invalid/missing-{number}:{version}" for number in range(len(self.spec.images)))
        self._change(replace(self.spec, version=version, images=images, broken=True), "version")
        self.wait(Condition("have a member stuck on the missing image", _is_stuck_pulling), early_stop=False)

    def delete(self) -> None:
        """Check what was written to it, delete the custom resource, and wait until its finalizers have let it go."""
        self._checks.conclude(self._workload)
        self._workload.clients.close()  # its pod holds this database's password
        self.cluster.delete(self.profile.kind, self.name)
        self.cluster.wait(self.profile.kind, self.name, deleted, timeout=180)

    def writing(self, *, writers: int | None = None) -> contextlib.AbstractContextManager[Writes]:
        """Write and read during the block. Everything is checked when the test ends.

        There are 4 writers by default, or 1 for a client file without `identify`. Each makes 50 writes a second.

        Example::

            with db.writing():
                db.scale(5)
                db.wait(ready)
        """
        if writers is not None and (not isinstance(writers, int) or writers < 1):
            raise UsageError(f"writing: writers is a number of at least 1, not {writers!r}.")
        return self._workload.writing(writers)

    def member_killed(self, member: Member) -> contextlib.AbstractContextManager[Disruption]:
        """SIGKILL. The kubelet restarts it at once, so the block runs while it is coming back."""
        current = self.cluster.get("Pod", member.name) or member.pod
        return self.cluster._inject(pods.Kill("Kill a member", [pods.target(current)]))

    def member_partitioned(
        self, member: Member, *, seconds: float = 0
    ) -> contextlib.AbstractContextManager[Disruption]:
        """Clients still reach the member. Its peers do not, nor does the API server, through which some elect."""
        cut = self.cluster._partition(member, self.members, self.profile.connection(self.name).port)
        return self.cluster._inject(cut, seconds)

    def _create(self, *, wait: bool) -> None:
        self._access.waiter.mirror.observers.append(self._log)
        with self._access.steps.step(f"Create {self._subject}"), self._refusal_is_the_operators("create"):
            self.cluster.apply(self.profile._objects(self.spec))
        if wait:
            self.wait(ready, timeout=_CREATE_TIMEOUT)

    def _change(self, new: Spec, aspect: str) -> None:
        old = self.spec
        if new != old and not self._can_change(**asdict(new)):
            raise Unsupported(f"the profile {type(self.profile).__name__} cannot change the {aspect} of a database")
        self._earlier_images |= {status["image"] for member in self.members() for status in statuses_of(member.pod)}
        self.spec = new
        with self._access.steps.step(f"Set the {aspect} of {self._subject} to {getattr(new, aspect)}"):
            self.profile.change(self, old, new)

    def _can_change(self, **fields: Any) -> bool:
        new = replace(self.spec, **fields)
        differs = self.profile._custom_resource(new) != self.profile._custom_resource(self.spec)
        return differs and (new.replicas == self.spec.replicas or self.profile.scalable)

    def _at_version(self, spec: Spec, version: str) -> Spec:
        images, wanted = self.cluster._images, self.profile.images(version)
        images.require(wanted)
        images.deliver()
        return replace(spec, version=version, images=tuple(images.replacement(i) or i for i in wanted), broken=False)

    def _state(self, view: View) -> State:
        history = History(self._former_primary, self.cluster._faulted_nodes(), self._earlier_images)
        return State(view, self.profile, self.spec, history)

    def _look(self, read: Callable[[State], Result]) -> Result:
        return self._access.waiter.look(f"a view of {self._subject}", lambda view: read(self._state(view)))

    def _wait(self, condition: Check, **options: Any) -> Wait:
        if condition is deleted:
            raise UsageError("To delete a database and wait for it, call its delete().")
        wanted = _of_state(condition)
        what = f"{self._subject} to {wanted.expectation}"
        return Wait(what=what, check=lambda view: wanted(self._state(view)), subject=self._subject, **options)

    def _remember_primary(self) -> None:
        if not self.cluster._admit(None).active:  # inside another fault, the API server may be away
            self.members()  # which brings the watches up to date
        self._former_primary = self._log.last_primary()

    def _new_workload(self) -> Workload:
        connection, promises = self.profile.connection(self.name), self.profile.promises
        connection = replace(connection, image=self.cluster._images.replacement(connection.image) or connection.image)
        # Every member of etcd takes writes. So may those of a database that names no primary.
        has_one = connection.protocol != "etcd" and type(self.profile).primary is not Profile.primary
        promises = replace(promises, single_writer=promises.single_writer and has_one)
        return Workload(Clients(self._access, self._subject, connection, self._log), promises)

    def _confirm_ready(self, wait: Wait) -> None:
        """Kubernetes takes most of a minute to notice a dead node, and until then every status looks fine."""
        clients = self._workload.clients

        def answers(_: object) -> Verdict:
            primaries = clients.primaries()
            too_many = len(primaries) > 1 and self._workload.promises.single_writer
            both = f"{' and '.join(primaries)} each take writes, and the profile promises single_writer"
            return Verdict(not too_many, both if too_many else "")

        with contextlib.suppress(NoAnswer, ApiError):
            if answers(None):
                return
        what = f"{self._subject} to answer through its Service, from one primary"
        clients.until(replace(wait, what=what, check=answers, every=1, stable_for=0))
        self._access.waiter.until(wait)

    def _ask_version(self, member: Member) -> str | None:
        return self._workload.clients.version_of(member.address)

    @contextlib.contextmanager
    def _refusal_is_the_operators(self, verb: str) -> Iterator[None]:
        """A webhook or a schema that refuses the resource is no trouble of the infrastructure."""
        try:
            yield
        except ApiError as error:
            if error.status not in (400, 403, 422, 500):
                raise
            headline = f"Could not {verb} {self._subject}. {error}"
            raise self._access.waiter.collector.explained(OperatorFailure, headline, self._subject) from None


def _of_state(condition: Check) -> Condition[State]:
    if isinstance(condition, ObjectCondition):
        return Condition(condition.expectation, lambda state: judge(condition, state.resource or None))
    return as_condition(condition)


def _is_stuck_pulling(state: State) -> Verdict:
    for member in state.members:
        if any(dig(status, "state.waiting.reason") in _CANNOT_PULL for status in statuses_of(member.pod)):
            return Verdict(not is_ready(member.pod), f"{member.name} cannot pull its image")
    return Verdict(False, ", ".join(f"{member.name} {state_of(member.pod)}" for member in state.members))
