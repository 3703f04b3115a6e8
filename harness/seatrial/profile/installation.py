"""One profile's operator in a run: the plan of its installation, its images and its pods."""

import functools
import re
from collections.abc import Sequence
from dataclasses import replace

from seatrial.model import kinds
from seatrial.model.errors import Unsupported
from seatrial.model.objects import Obj, dig, is_terminating, name_of, uid_of
from seatrial.model.pods import is_finished, is_ready, node_of, statuses_of
from seatrial.model.settings import Settings
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait
from seatrial.profile.parts import parts_of
from seatrial.profile.profile import Profile, custom_resource, example_spec, objects_of
from seatrial.provision.access import Access
from seatrial.provision.install.images import Images
from seatrial.provision.install.installer import Installer
from seatrial.provision.install.plan import plan
from seatrial.provision.install.rewrite import container_images, named_images, rewrite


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
        self.installer = self._installer(previous=False)

    @functools.cached_property
    def previous_installer(self) -> Installer:
        return self._installer(previous=True)

    def _installer(self, *, previous: bool) -> Installer:
        profile = self.profile
        parts = parts_of(profile, self._settings, previous=previous)
        planned = plan(parts, profile.operator_namespace, self.images, self._kubernetes)
        example = rewrite(
            custom_resource(profile, replace(example_spec(profile), namespace="")), self.images.replacement
        )
        self.images.expect([*named_images(example), *planned.images_of(profile.versions)])
        return Installer(self.name, planned, profile.operator_labels, example)

    def pods_in(self, view: View) -> list[Obj]:
        pods = view.list(kinds.POD, self.profile.operator_labels, self.profile.operator_namespace)
        return [pod for pod in pods if not is_finished(pod) and not is_terminating(pod)]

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
        self.installer.check_working(access)
