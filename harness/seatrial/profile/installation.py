"""One profile's operator in a run: the plan of its installation, its images and its pods."""

import contextlib
import functools
import re
from collections.abc import Sequence
from dataclasses import replace

from seatrial.model import kinds
from seatrial.model.errors import InfrastructureError, Unsupported
from seatrial.model.lanes import COPY_LABEL, copy_id_for
from seatrial.model.objects import Obj, dig, has_labels, is_terminating, labels_of, name_of, namespace_of, uid_of
from seatrial.model.pods import is_finished, is_ready, node_of, statuses_of
from seatrial.model.settings import Settings
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait
from seatrial.profile.capabilities import MajorUpgrade
from seatrial.profile.parts import PREVIOUS, older_releases, parts_of
from seatrial.profile.profile import Profile, custom_resource, example_spec, objects_of
from seatrial.provision.access import Access
from seatrial.provision.install.images import Images
from seatrial.provision.install.installer import Installer
from seatrial.provision.install.plan import plan
from seatrial.provision.install.rewrite import container_images, named_images, rewrite
from seatrial.provision.relay.control import Control
from seatrial.provision.relay.copies import copy_runs
from seatrial.provision.relay.route import Route


def name_of_profile(profile: Profile) -> str:
    return re.sub(r"[^a-z0-9]+", "-", type(profile).__name__.lower()).strip("-")


class Installation:
    def __init__(self, profile: Profile, settings: Settings, images: Images, kubernetes: str) -> None:
        self.profile, self.images, self.name = profile, images, name_of_profile(profile)
        self._settings, self._kubernetes = settings, kubernetes
        example = example_spec(profile)
        needed = [image for version in profile.versions for image in profile.images(version)]
        # Before the charts: with no registry, that is the first thing to say.
        images.require([*needed, *container_images(objects_of(profile, example)), profile.connection("example").image])
        self.installer_of = functools.cache(self._installer)
        """Of an earlier release, which is planned only when it is needed."""
        self.installer = self._installer("")
        self.route = Route(profile.operator_namespace, profile.operator_labels)

    def plan_other_versions(self) -> None:
        """An option may name one of their images. Otherwise they wait until a test needs them."""
        profile = self.profile
        for release in (PREVIOUS, *older_releases(profile)):
            with contextlib.suppress(Unsupported, InfrastructureError):
                self.installer_of(release)
        if isinstance(profile, MajorUpgrade):
            with contextlib.suppress(InfrastructureError):
                self.images.require(profile.images(profile.major_version))

    def _installer(self, release: str) -> Installer:
        profile = self.profile
        parts = parts_of(profile, self._settings, release=release)
        planned = plan(parts, profile.operator_namespace, self.images, self._kubernetes)
        example = rewrite(
            custom_resource(profile, replace(example_spec(profile), namespace="")), self.images.replacement
        )
        self.images.expect([*named_images(example), *planned.images_of(profile.versions)])
        return Installer(self.name, planned, profile.operator_labels, example)

    def serves(self, pod: Obj, namespace: str) -> bool:
        """Whether this is a pod of the operator that works on the namespace: of its copy, if it has one."""
        copied_for = labels_of(pod).get(COPY_LABEL)
        is_installed = not copied_for and has_labels(pod, self.profile.operator_labels)
        is_its = copied_for == namespace if copy_id_for(namespace) else is_installed
        return is_its and namespace_of(pod) == self.profile.operator_namespace

    def pods_in(self, view: View) -> list[Obj]:
        pods = view.list(kinds.POD, namespace=self.profile.operator_namespace)
        return [p for p in pods if self.serves(p, view.namespace) and not is_finished(p) and not is_terminating(p)]

    def check_working(self, access: Access) -> None:
        if copy_id_for(namespace := access.recorder.namespace):
            access.waiter.until(Wait(what="the operator to be ready", check=copy_runs(self.route, namespace)))
        else:
            self.installer.check_working(access)

    def relay(self, access: Access) -> Control:
        """A namespace with no copy needs the cluster alone for this, since the operator may have to restart."""
        if not copy_id_for(access.recorder.namespace) and self.route.state(access.kube) != "open":
            self.route.open(access)
            self.check_working(access)
        return Control(access.kube, self.profile.operator_namespace)

    def pods(self, access: Access) -> list[Obj]:
        return access.waiter.look("the operator's pods", self.pods_in)

    def running_pods(self, access: Access) -> list[Obj]:
        if pods := self.pods(access):
            return pods
        raise Unsupported(f"no pod of the operator runs in the namespace {self.profile.operator_namespace}")

    def replace_pods(self, access: Access, pods: Sequence[Obj], grace: int | None = None) -> None:
        for pod in pods:
            access.kube.delete(kinds.POD, self.profile.operator_namespace, name_of(pod), uid=uid_of(pod), grace=grace)
        old = set(map(uid_of, pods))

        def replaced(view: View) -> Verdict:
            current = self.pods_in(view)
            return Verdict(bool(current) and all(node_of(pod) and uid_of(pod) not in old for pod in current))

        access.waiter.until(Wait(what="the operator's pods to be replaced", check=replaced))

    def recover(self, access: Access) -> None:
        """After a fault. An operator exits when it loses its lease, which is right; its back-off is only delay."""
        replaced: set[str] = set()

        def running(view: View) -> Verdict:
            pods = self.pods_in(view)
            for pod in pods:
                backing_off = any(dig(s, "state.waiting.reason") == "CrashLoopBackOff" for s in statuses_of(pod))
                if backing_off and len(replaced) < len(pods):  # once: a crash that is the operator's own must show
                    access.steps.note(f"Replacing {name_of(pod)} to skip its restart back-off")
                    access.kube.delete(kinds.POD, self.profile.operator_namespace, name_of(pod), uid=uid_of(pod))
                    replaced.add(uid_of(pod))
            waiting = [name_of(pod) for pod in pods if not is_ready(pod)]
            return Verdict(not waiting, f"not ready: {', '.join(waiting)}" if waiting else "")

        access.waiter.until(Wait(what="the operator to run again", check=running, early_stop=False))
        self.check_working(access)
