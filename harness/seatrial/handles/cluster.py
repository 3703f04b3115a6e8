"""What the `cluster` fixture gives a test."""

import builtins
import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import get_args

from seatrial.faults.fault import Fault
from seatrial.faults.injection import inject
from seatrial.faults.log import Disruption
from seatrial.faults.shipped.api_outage import ApiFailure, ApiOutage
from seatrial.faults.shipped.kill import Kill
from seatrial.faults.shipped.node_down import NodeDown, NodeFailure
from seatrial.faults.shipped.node_drained import NodeDrained
from seatrial.faults.shipped.operator_cut_off import OperatorCutOff
from seatrial.faults.shipped.scheduler_down import SchedulerDown
from seatrial.handles.bucket import Bucket
from seatrial.handles.objects import Objects
from seatrial.handles.operator import Operator
from seatrial.handles.scope import Scope
from seatrial.kube.streams import ExecResult, execute
from seatrial.model.checks import Check, Status
from seatrial.model.errors import UsageError
from seatrial.model.objects import Kind, Obj, Ref, name_of
from seatrial.observe.wait.conditions import Condition, Verdict
from seatrial.observe.wait.waiter import DEFAULT_TIMEOUT, Wait
from seatrial.profile.parts import PREVIOUS
from seatrial.provision.access import Access
from seatrial.provision.install.images import Images
from seatrial.workload.client_pod import NoAnswer


class Cluster:
    """The cluster, seen from this test's own namespace.

    Objects are dicts. A kind is `"Pod"`, `"Cluster.my.group"` or a Kind. Any call raises InfrastructureError if the
    API server refuses it or stays away.
    """

    def __init__(self, scope: Scope, another: "Callable[[str], AbstractContextManager[Cluster]] | None" = None) -> None:
        self.namespace = scope.namespace
        self._another = another
        self._scope, self._access, self._objects = scope, scope.access, Objects(scope)

    @property
    def kubeconfig(self) -> Path:
        """For tools of your own."""
        return self._access.kube.kubeconfig

    @property
    def context(self) -> str:
        """Empty if it is the kubeconfig's current one."""
        return self._access.kube.context

    @property
    def timeout_scale(self) -> float:
        """The value of `--seatrial-timeout-scale`. Timeouts and promises are multiplied by it for you."""
        return self._access.waiter.scale

    @property
    def operator(self) -> Operator:
        """The operator of the test's profile."""
        return Operator(self._scope)

    def apply(self, manifest: Obj | Sequence[Obj] | Path | str) -> builtins.list[Obj]:
        """Apply objects, a file or folder of them, or YAML text, and return them. `--seatrial-image` applies here too.

        Example::

            cluster.apply(Path(__file__).with_name("policy.yaml"))

        Raises:
            UsageError: the manifest cannot be read, or has an unknown field or a value of the wrong type.
        """
        applied = self._objects.apply(manifest)
        for obj in applied:
            self._tell_of(obj["kind"], name_of(obj))
        return applied

    def get(self, kind: str | Kind, name: str) -> Obj | None:
        """The object, or None: `cluster.get("Secret", "db")`."""
        return self._objects.get(kind, name)

    def list(self, kind: str | Kind, labels: Mapping[str, str] | None = None) -> builtins.list[Obj]:
        """The objects of a kind that have these labels: `cluster.list("Pod", {"app": "db"})`."""
        return self._objects.list(kind, labels)

    def objects(self, namespace: str | None = None) -> builtins.list[Obj]:
        """Everything in a namespace, by default the test's, but for events and seatrial's own objects.

        `""` gives the objects that have no namespace. A kind that may not be listed is reported as not checked.

        Example::

            kinds = {obj["kind"] for obj in cluster.objects()}
        """
        return [*self._objects.every(self.namespace if namespace is None else namespace)]

    def patch(self, kind: str | Kind, name: str, patch: Obj, *, strategic: bool = False, subresource: str = "") -> Obj:
        """Send a JSON merge patch. `strategic` merges the lists of built-in kinds, such as containers by name.

        To change a status, give `subresource="status"`.

        Example::

            cluster.patch("ConfigMap", "settings", {"data": {"mode": "fast"}})

        Raises:
            UsageError: the patch has an unknown field or a value of the wrong type.
        """
        patched = self._objects.patch(kind, name, patch, strategic=strategic, subresource=subresource)
        self._tell_of(kind, name)
        return patched

    def delete(self, kind: str | Kind, name: str) -> None:
        """Ask for deletion, and return at once: `cluster.delete("Pod", "db-0")`."""
        self._tell_of(kind, name, deleted=True)  # first, while a pod is still known as a member
        self._objects.delete(kind, name)

    def exec(self, pod: str, command: Sequence[str], *, container: str = "", timeout: float = 60) -> ExecResult:
        """Run a command in a pod. The result has `code`, `output` and `errors`.

        Example::

            assert cluster.exec("db-0", ["test", "-d", "/data"]).code == 0
        """
        for conduct in self._scope.conducts:
            conduct.ran_a_command()
        scaled = timeout * self.timeout_scale
        return execute(self._access.kube, self.namespace, pod, command, container=container, timeout=scaled)

    def load_image(self, image: str) -> str:
        """Make an image of the local Docker engine available to `apply`, and return its name in the cluster.

        Example::

            cluster.load_image("backup-tool:dev")

        Raises:
            UsageError: the engine has no such image for the nodes' architecture.
        """
        name = self._scope.images.adopt(image)
        self._scope.images.deliver()
        return name

    def bucket(self) -> Bucket:
        """Start an S3 server in the test's namespace, and return its one bucket.

        Example::

            bucket = cluster.bucket()
            db = database(patch={"spec": {"backups": {"url": f"{bucket.endpoint}/{bucket.name}"}}})
        """
        return Bucket(self._scope)

    def workers(self) -> builtins.list[str]:
        """The names of the worker nodes: `cluster.node_down(*cluster.workers())`."""
        return self._scope.workers()

    def another_namespace(self, title: str = "other") -> "AbstractContextManager[Cluster]":
        """A second namespace for the length of a block, with its own recording, checks and teardown.

        Example::

            with cluster.another_namespace() as other:
                twin = database(cluster=other)
        """
        if not self._another:
            raise UsageError("Only a running test can open another namespace.")
        return self._another(title)

    def wait(
        self,
        kind: str | Kind,
        name: str,
        condition: Callable[[Obj], Verdict | bool],
        *,
        timeout: float = DEFAULT_TIMEOUT,
        stable_for: float = 0,
        early_stop: bool = True,
    ) -> Obj:
        """Wait until an object meets a condition, and return it as it was then. After `deleted` it is empty.

        Example::

            cluster.wait("Job", "backup", has_condition("Complete"))

        Raises:
            WaitTimeout: the time is up, or the diagnosis shows that waiting longer would not help.
        """
        return self._objects.wait(kind, name, condition, timeout=timeout, stable_for=stable_for, early_stop=early_stop)

    def wait_for(
        self, what: str, function: Callable[[], Verdict | bool], *, timeout: float = DEFAULT_TIMEOUT, every: float = 1
    ) -> None:
        """Call a function every so many seconds until it is true. `what` completes "waiting for ...".

        A failed request or query counts as "not yet".

        Example::

            cluster.wait_for("the table to appear", lambda: db.query("select * from orders", member=db.replica()))

        Raises:
            WaitTimeout: the time is up.
        """
        if not isinstance(what, str) or not callable(function):
            raise UsageError('Write wait_for("what to wait for", function), with a function of no argument.')

        def ask(_: object) -> Verdict | bool:
            try:
                return function()
            except NoAnswer as error:
                return Verdict(False, str(error))

        check = Condition(f"wait for {what}", ask)
        self._access.waiter.until(Wait(what=what, check=check, timeout=timeout, every=every, early_stop=False))

    def step(self, title: str) -> AbstractContextManager[None]:
        """Name a block in Allure, on the timeline and under `-v`: `with cluster.step("Take a backup"): ...`."""
        return self._access.steps.step(title)

    def note(self, text: str) -> None:
        """Add a line to the current step: `cluster.note(f"the backup has {size} bytes")`."""
        self._access.steps.note(text)

    def report(self, status: Status, text: str, *details: str) -> None:
        """Add a check of your own to the test's summary, as "passed", "failed", "allowed" or "not checked".

        Example::

            cluster.report("not checked", "TLS: this profile has no certificates")

        Raises:
            BrokenPromise: the status is "failed".
        """
        if status not in get_args(Status):
            raise UsageError(f"A check's status is one of {', '.join(get_args(Status))}, not {status!r}.")
        check = Check(status, text, details)
        check.announce(self._access.steps)
        if status == "failed":
            raise check.as_error()

    def inject(
        self, *faults: Fault, seconds: float = 0, just_before: Callable[[], object] | None = None
    ) -> AbstractContextManager[Disruption]:
        """Hold faults for the block, and for at least `seconds`. Then undo them, and check that the cluster works.

        `just_before` is called once, as late as possible: before a kill or an API outage, in the last moment.

        Example::

            with db.writing(), cluster.inject(Kill(db.replica), OperatorCutOff()):
                db.wait(ready)

        Raises:
            UsageError: the test is not marked `disruptive`.
            Unsupported: this kind of cluster cannot have the fault, which skips the test.
            Inconclusive: a fault had no effect, or ended before the block did.
        """
        return self._stoppable(inject(self, self._scope, self._scope.faults, faults, seconds, just_before))

    def node_down(
        self, *names: str, how: NodeFailure = "power-cut", brief: bool = False
    ) -> AbstractContextManager[Disruption]:
        """Short for `inject(NodeDown(names, how=how, brief=brief))`."""
        return self.inject(NodeDown(names, how=how, brief=brief))

    def node_drained(self, name: str) -> AbstractContextManager[Disruption]:
        """Short for `inject(NodeDrained(name))`."""
        return self.inject(NodeDrained(name))

    def api_outage(
        self,
        *,
        how: ApiFailure | None = None,
        seconds: float = 30,
        just_before: Callable[[], object] | None = None,
    ) -> AbstractContextManager[Disruption]:
        """Short for `inject(ApiOutage(how=how), seconds=seconds, just_before=just_before)`."""
        return self.inject(ApiOutage(how=how), seconds=seconds, just_before=just_before)

    def scheduler_down(self) -> AbstractContextManager[Disruption]:
        """Short for `inject(SchedulerDown())`."""
        return self.inject(SchedulerDown())

    def operator_killed(self, *, just_before: Callable[[], object] | None = None) -> AbstractContextManager[Disruption]:
        """Short for `inject(Kill(cluster.operator), just_before=just_before)`."""
        return self.inject(Kill(self.operator), just_before=just_before)

    def operator_cut_off(self, *, seconds: float = 0) -> AbstractContextManager[Disruption]:
        """Short for `inject(OperatorCutOff())`."""
        return self.inject(OperatorCutOff(), seconds=seconds)

    @contextlib.contextmanager
    def previous_operator(self, release: str = PREVIOUS) -> Iterator[None]:
        """Run the operator's previous release, or one of its `older_installs`. Leaving the block is the upgrade.

        Example::

            with cluster.previous_operator():
                db = database()
            db.wait(ready)

        Raises:
            Unsupported: the profile has no `previous_install`, which skips the test.
        """
        operator, access = self._scope.operator, self._access
        self._scope.faults.admit()
        previous = operator.installer_of(release)
        operator.images.deliver()
        # No journal entry: the install's own note says what runs, and the next test restores what it needs.
        self._tell_of("Operator", operator.name)
        with self.step("Install the operator's previous release"):
            previous.install(access)
        yield
        self._tell_of("Operator", operator.name)
        with self.step("Upgrade the operator"):
            operator.installer.install(access)

    @contextlib.contextmanager
    def _stoppable(self, faults: AbstractContextManager[Disruption]) -> Iterator[Disruption]:
        with faults as disruption, self._access.steps.stoppable(self.namespace):
            yield disruption

    def _tell_of(self, kind: str | Kind, name: str, *, deleted: bool = False) -> None:
        ref = Ref(kind.name if isinstance(kind, Kind) else str(kind).partition(".")[0], self.namespace, name)
        for conduct in self._scope.conducts:
            conduct.changed(ref, deleted=deleted)


def scope_of(cluster: Cluster) -> Scope:
    """The one way behind the handle, for seatrial's own databases and searches."""
    return cluster._scope  # noqa: SLF001


def cluster_in(access: Access, namespace: str) -> Cluster:
    """Outside any test."""
    return Cluster(Scope(access=access, namespace=namespace, images=Images(access.provider, ())))
