"""What the `cluster` fixture gives a test."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from seatrial.faults.base import Journal
from seatrial.host.documents import parse_objects
from seatrial.install.images import Images
from seatrial.install.parts import Manifests
from seatrial.install.plan import manifest_objects
from seatrial.install.rewrite import rewrite
from seatrial.kube.streams import ExecResult, execute
from seatrial.model import kinds
from seatrial.model.errors import ApiError, UsageError
from seatrial.model.objects import Kind, Obj, Ref, name_of
from seatrial.profiles.readiness import has_new_primary, ready
from seatrial.site import Site
from seatrial.testbed.disruptions import Disruptions
from seatrial.testbed.operator import Operator
from seatrial.wait.conditions import Verdict, as_condition, judge
from seatrial.wait.view import View
from seatrial.wait.waiter import DEFAULT_TIMEOUT, Wait

_ABOUT_A_DATABASE: tuple[object, ...] = (ready, has_new_primary)


class Cluster(Disruptions):
    """The cluster, seen from this test's own namespace. A kind is `"Pod"`, `"Cluster.my.group"` or a Kind."""

    def __init__(
        self, site: Site, namespace: str, operator: Operator | None, journal: Journal | None, images: Images
    ) -> None:
        super().__init__(site, namespace, operator, journal)
        self._images = images
        self._kinds: Sequence[Kind] = ()

    @property
    def kubeconfig(self) -> Path:
        return self._site.kube.kubeconfig

    @property
    def context(self) -> str:
        """Empty if it is the kubeconfig's current one."""
        return self._site.kube.context

    def apply(self, manifest: Obj | Sequence[Obj] | Path | str) -> list[Obj]:
        """Apply objects, a file or folder of them, or YAML text. Images that the options replace are replaced."""
        if isinstance(manifest, str):
            objects = parse_objects(manifest, "the manifest")
        else:
            objects = list(manifest_objects(Manifests([manifest] if isinstance(manifest, dict) else manifest)))
        objects = rewrite(objects, self._images.replacement)
        self._images.deliver()
        for obj in objects:
            self._site.waiter.investigator.recorder.redactor.learn(obj)
            self._record(Kind.of(obj))
        return [self._site.kube.apply(obj, self.namespace) for obj in objects]

    def get(self, kind: str | Kind, name: str) -> Obj | None:
        return self._site.kube.get(self._site.kube.find_kind(kind), self.namespace, name)

    def list(self, kind: str | Kind, labels: Mapping[str, str] | None = None) -> list[Obj]:
        return self._site.kube.list(self._site.kube.find_kind(kind), self.namespace, labels)

    def patch(self, kind: str | Kind, name: str, patch: Obj, *, strategic: bool = False) -> Obj:
        """A JSON merge patch; `strategic` merges the lists of built-in kinds, such as containers by name."""
        return self._site.kube.patch(self._site.kube.find_kind(kind), self.namespace, name, patch, strategic=strategic)

    def delete(self, kind: str | Kind, name: str) -> None:
        self._site.kube.delete(self._site.kube.find_kind(kind), self.namespace, name)

    def exec(self, pod: str, command: Sequence[str], *, container: str = "", timeout: float = 60) -> ExecResult:
        scaled = timeout * self._site.waiter.scale
        return execute(self._site.kube, self.namespace, pod, command, container=container, timeout=scaled)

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
        """Returns the object as it was when the condition held; an empty one after `deleted`."""
        if condition in _ABOUT_A_DATABASE:
            raise UsageError("That condition is about a whole database: use db.wait(...), or has_condition(...) here.")
        resolved, wanted = self._site.kube.find_kind(kind), as_condition(condition)
        namespace = self.namespace if self._is_namespaced(resolved) else ""
        subject = Ref(resolved.name, namespace, name)
        seen: list[Obj | None] = [None]

        def check(view: View) -> Verdict:
            seen[0] = view.get(resolved, name, namespace)
            return judge(wanted, seen[0])

        what = f"{subject} to {wanted.expectation}"
        self._site.waiter.until(
            Wait(what=what, check=check, subject=subject, timeout=timeout, stable_for=stable_for, early_stop=early_stop)
        )
        return copy.deepcopy(seen[0] or {})

    def load_image(self, image: str) -> str:
        """Make an image of the local Docker engine available. `apply` uses it from then on; returns its name."""
        name = self._images.adopt(image)
        self._images.deliver()
        return name

    def _every_object(self) -> Iterator[Obj]:
        """All that is in the namespace, but for events and what Kubernetes puts into every one."""
        kube = self._site.kube
        if not self._kinds:
            self._kinds = [
                kind for kind in kube.served_kinds() if kind.name != "Event" and kube.resource(kind).namespaced
            ]
        for kind in self._kinds:
            yield from (obj for obj in kube.list(kind, self.namespace) if name_of(obj) != "kube-root-ca.crt")

    def _is_namespaced(self, kind: Kind) -> bool:
        """Answers without the API server where it can, since a wait may begin during an outage."""
        if kind in kinds.BUILT_IN.values():
            return kind not in kinds.CLUSTER_SCOPED
        try:
            return self._site.kube.once().resource(kind).namespaced
        except ApiError:
            return True

    def _record(self, kind: Kind) -> None:
        if self._is_namespaced(kind):
            self._site.waiter.mirror.feed(kind, self.namespace)
