"""Installs what a plan lists, and checks that the operator works."""

import json
from collections.abc import Mapping, Sequence

from seatrial.host.process import CommandError
from seatrial.host.stored import refuse_newer
from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.errors import ApiError, OperatorFailure, UsageError
from seatrial.model.marks import SYSTEM_NAMESPACE
from seatrial.model.objects import Kind, Obj, dig, has_labels, is_true, name_of, namespace_of
from seatrial.model.pods import rollout_gap
from seatrial.observe.wait.conditions import Verdict
from seatrial.observe.wait.view import View
from seatrial.observe.wait.waiter import Wait
from seatrial.provision.access import Access
from seatrial.provision.helper_pods import ensure_system_namespace, helper_object
from seatrial.provision.install import helm
from seatrial.provision.install.plan import Plan, PlannedPart

FORMAT_VERSION = 1
_STAYS_READY = 5
"""A container without a probe is ready for a moment before it crashes, which is enough to fool `helm --wait`."""
_FIRST = ("Namespace", "CustomResourceDefinition")
_LAST = ("Deployment", "StatefulSet", "DaemonSet", "Job", "Pod")


class Installer:
    """What was installed is noted in a ConfigMap, so every machine that uses the cluster knows."""

    def __init__(self, name: str, plan: Plan, labels: Mapping[str, str], example: Obj) -> None:
        """`labels` select the operator's pods; `example` is a resource that its webhooks must answer about."""
        self.name, self.plan, self._labels, self._example = name, plan, labels, example
        # By API group: two profiles of one operator must each notice what the other has installed.
        self._note_name = f"install-{Kind.of(example).group}"

    def is_current(self, kube: Kube) -> bool:
        if self._noted(kube).get("identity") != self.plan.identity:
            return False
        workloads = (kube.get(kinds.BUILT_IN[kind], namespace, name) for kind, namespace, name in self.plan.workloads())
        return all(workload and not rollout_gap(workload) for workload in workloads)

    def install(self, access: Access) -> None:
        ensure_system_namespace(access)
        before = self._noted(access.kube).get("parts", {})
        owned = {name: before[name] for name in self.plan.left_alone & before.keys()}
        owned |= {part.name: self._owned_by(part) for part in self.plan.parts}
        self._remove_leftovers(access.kube, before, owned)
        self._note(access.kube, "", owned)
        if self.plan.parts and not access.kube.get(kinds.NAMESPACE, "", self.plan.namespace):
            access.kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.plan.namespace}})
        for part in self.plan.parts:
            with access.steps.step(f"Apply the part {part.name}"):
                self._apply(access, part)
            if workloads := self.plan.workloads([part]):
                self._await_workloads(access, workloads, _STAYS_READY)
        self.check_working(access)
        self._note(access.kube, self.plan.identity, owned)

    def check_working(self, access: Access) -> None:
        try:
            access.kube.resource(Kind.of(self._example))
        except ApiError as error:
            if error.status != 404:
                raise
            raise UsageError(f"The operator of {self.name} is not installed. {error}") from None
        self._await_workloads(access, self.plan.workloads() or self._found_workloads(access.kube), 0)

        def admitted(_: View) -> Verdict:
            try:
                access.kube.once(15).apply(self._example, SYSTEM_NAMESPACE, dry_run=True)
            except ApiError as error:  # a refusal is an answer; the test that creates the resource will show it
                return Verdict(not error.transient, str(error))
            return Verdict(True)

        access.waiter.until(Wait(what="the operator's webhooks to answer", check=admitted, timeout=180, every=1))

    def _found_workloads(self, kube: Kube) -> list[tuple[str, str, str]]:
        deployments = kube.list(kinds.DEPLOYMENT, self.plan.namespace)
        ours = [obj for obj in deployments if has_labels(dig(obj, "spec.template", {}), self._labels)]
        return [("Deployment", self.plan.namespace, name_of(obj)) for obj in ours]

    def _apply(self, access: Access, part: PlannedPart) -> None:
        objects = part.definitions if part.chart else part.objects
        try:
            self._apply_all(access, [obj for obj in objects if obj["kind"] in _FIRST])
            self._await_definitions(access, objects)
            rest = [obj for obj in objects if obj["kind"] not in _FIRST]
            self._apply_all(access, sorted(rest, key=lambda obj: obj["kind"] in _LAST))
            if part.chart:
                self._spare_what_has_moved(access, part.chart, part.objects)
                part.chart.install(access.kube, part.replaced, 300 * access.waiter.scale)
                self._await_definitions(access, part.objects)
        except (ApiError, CommandError) as error:
            helm_says = error.output.partition("Error: ")[2].strip()[:1500] if isinstance(error, CommandError) else ""
            headline = f"Could not install the part {part.name!r} of {self.name}: {helm_says or error}"
            raise access.evidence.explained(OperatorFailure, headline, None) from None

    def _spare_what_has_moved(self, access: Access, chart: helm.Chart, rendered: Sequence[Obj]) -> None:
        """Into another part, or into a crds folder. The note is for the operator's users, whom nothing spares."""
        planned = {helm.id_of(obj) for part in self.plan.parts for obj in (*part.definitions, *part.objects)}
        if spared := chart.spare(access.kube, planned - set(map(helm.id_of, rendered))):
            names = ", ".join(f"{obj['kind']}/{name_of(obj)}" for obj in spared)
            text = f"seatrial has kept what a plain `helm upgrade` of {chart.release} would delete: {names}"
            access.steps.note(text, summary=True)

    def _apply_all(self, access: Access, objects: Sequence[Obj]) -> None:
        for obj in objects:
            try:
                access.kube.apply(obj, self.plan.namespace)
            except ApiError as error:
                raise ApiError(f"{obj['kind']}/{name_of(obj)}: {error}", error.status) from None

    def _await_definitions(self, access: Access, objects: Sequence[Obj]) -> None:
        waiting = [obj for obj in objects if obj["kind"] == kinds.CRD.name]

        def served(_: View) -> Verdict:
            while waiting:
                crd = access.kube.once().get(kinds.CRD, "", name_of(waiting[-1])) or {}
                if not is_true(crd, "Established"):
                    return Verdict(False, f"{name_of(waiting[-1])} is not established")
                for version in (entry["name"] for entry in dig(crd, "spec.versions") if entry["served"]):
                    access.kube.once().resource(
                        Kind(f"{dig(crd, 'spec.group')}/{version}", dig(crd, "spec.names.kind"))
                    )
                waiting.pop()
            return Verdict(True)

        if waiting:
            access.waiter.until(Wait(what="the CRDs to be served", check=served, timeout=120, every=0.2))

    def _await_workloads(self, access: Access, workloads: Sequence[tuple[str, str, str]], stable_for: float) -> None:
        def ready(view: View) -> Verdict:
            for kind, namespace, name in workloads:
                workload = view.get(kinds.BUILT_IN[kind], name, namespace)
                if gap := rollout_gap(workload) if workload else "does not exist":
                    return Verdict(False, f"{kind}/{name}: {gap}")
            return Verdict(True)

        access.waiter.until(Wait(what="the operator to be ready", check=ready, timeout=600, stable_for=stable_for))

    def _owned_by(self, part: PlannedPart) -> list[list[str]]:
        if part.chart:
            return [["helm", "release", self.plan.namespace, part.chart.release]]
        removable = (obj for obj in part.objects if obj["kind"] not in _FIRST)
        return [[*Kind.of(obj), namespace_of(obj) or self.plan.namespace, name_of(obj)] for obj in removable]

    def _remove_leftovers(self, kube: Kube, before: Obj, owned: Obj) -> None:
        """Yesterday's RBAC rule or webhook must not keep today's build working."""
        wanted = [entry for entries in owned.values() for entry in entries]
        for entry in reversed([entry for entries in before.values() for entry in entries]):
            api_version, kind, namespace, name = entry
            if entry in wanted:
                continue
            if api_version == "helm":
                helm.uninstall(kube, namespace, name, _FIRST)
            else:
                kube.delete(Kind(api_version, kind), namespace, name)

    def _noted(self, kube: Kube) -> Obj:
        note = kube.get(kinds.CONFIG_MAP, SYSTEM_NAMESPACE, self._note_name) or {}
        content: Obj = json.loads(dig(note, "data.install", "{}"))
        refuse_newer(f"The cluster's note of installing {self.name}", content.get("version", 1), FORMAT_VERSION)
        return content

    def _note(self, kube: Kube, identity: str, parts: Obj) -> None:
        data = {"install": json.dumps({"version": FORMAT_VERSION, "identity": identity, "parts": parts})}
        kube.apply(helper_object("ConfigMap", self._note_name, SYSTEM_NAMESPACE, "install", data=data))
