"""Reads, downloads and renders an installation before any cluster exists, so that its mistakes show at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from seatrial.host import process, tools
from seatrial.host.documents import decode, object_problem, parse_objects, read_text
from seatrial.host.downloads import download
from seatrial.host.stored import fingerprint
from seatrial.model.errors import UsageError
from seatrial.model.images import ImageName
from seatrial.model.objects import Obj, name_of, namespace_of
from seatrial.provision.install.helm import Chart, hook_events
from seatrial.provision.install.images import Images
from seatrial.provision.install.parts import Helm, Installed, Kustomize, Manifests, Part
from seatrial.provision.install.rewrite import container_images, named_images, rewrite

_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class PlannedPart:
    name: str
    objects: list[Obj]
    """With images replaced. For a chart, what it renders to."""
    definitions: list[Obj]
    """What a chart's crds folders hold."""
    chart: Chart | None
    replaced: dict[str, str]
    identity: str


@dataclass(frozen=True)
class Plan:
    namespace: str
    parts: list[PlannedPart]
    left_alone: frozenset[str]
    """The names of the parts that are already installed."""

    @property
    def identity(self) -> str:
        return fingerprint([part.identity for part in self.parts])

    def images_of(self, versions: Sequence[str]) -> list[str]:
        """Some operators take the database's images from a catalogue that is installed with them."""
        named = named_images([part.objects for part in self.parts])
        return [image for image in named if ImageName.parse(image).tag in versions]

    def workloads(self, parts: Sequence[PlannedPart] | None = None) -> list[tuple[str, str, str]]:
        """Kind, namespace and name of each Deployment and StatefulSet."""
        objects = (obj for part in (self.parts if parts is None else parts) for obj in part.objects)
        return [
            (obj["kind"], namespace_of(obj) or self.namespace, name_of(obj))
            for obj in objects
            if obj["kind"] in ("Deployment", "StatefulSet") and obj["apiVersion"] == "apps/v1"
        ]


def plan(parts: Sequence[Part], namespace: str, images: Images, kubernetes: str) -> Plan:
    planned: list[PlannedPart] = []
    for part in parts:
        if not isinstance(part, Installed):
            earlier = [obj for done in planned for obj in (*done.definitions, *done.objects)]
            planned.append(_plan(part, namespace, images, kubernetes, earlier))
    result = Plan(namespace, planned, frozenset(part.name for part in parts if isinstance(part, Installed)))
    found = {where for _, where, _ in result.workloads()}
    if namespace not in found and not result.left_alone:
        advice = (
            f"Pass --seatrial-set operator_namespace={min(found)}." if found else "Is it the right chart or manifest?"
        )
        raise UsageError(
            f"The installation has no Deployment in the profile's operator_namespace, {namespace}. {advice}"
        )
    return result


def _plan(
    part: Helm | Manifests | Kustomize, namespace: str, images: Images, kubernetes: str, earlier: Sequence[Obj]
) -> PlannedPart:
    chart = Chart(part, namespace) if isinstance(part, Helm) else None
    definitions: list[Obj] = []
    hooks: list[Obj] = []
    if chart:
        objects, definitions, hooks = chart.render(kubernetes, earlier)
    elif isinstance(part, Manifests):
        objects = list(manifest_objects(part))
    else:
        assert isinstance(part, Kustomize)
        objects = kustomized(part)
    if not objects and not definitions:
        raise UsageError(f"The part {part.name!r} of the installation holds no Kubernetes object.")
    # A hook for an upgrade or a deletion may never run, so its image need not be within reach.
    sure_to_run = [hook for hook in hooks if hook_events(hook) & {"pre-install", "post-install"}]
    images.require(container_images(objects + sure_to_run))
    replaced: dict[str, str] = {}

    def replacement(reference: str) -> str | None:
        if found := images.replacement(reference):
            replaced[reference] = found
        return found

    objects = rewrite(objects, replacement)
    if chart and rewrite(hooks, replacement) != hooks:
        chart.replace_images_in_hooks()
    identity = fingerprint(chart.identity() if chart else objects, replaced)
    return PlannedPart(part.name, objects, definitions, chart, replaced, identity)


def manifest_objects(part: Manifests) -> Iterator[Obj]:
    for source in [part.sources] if isinstance(part.sources, str | Path) else part.sources:
        if isinstance(source, dict):
            if problem := object_problem(source):
                raise UsageError(f"An object given to Manifests {problem}.")
            yield source
        elif str(source).startswith(("http://", "https://")):
            advice = f"To use a local copy, pass --seatrial-source {part.name}=PATH."
            yield from parse_objects(decode(download(str(source), advice)), source, exact=False)
        else:
            path = Path(source)
            files = sorted(file for file in path.rglob("*") if _is_manifest(file)) if path.is_dir() else [path]
            for file in files:
                yield from parse_objects(read_text(file), file)


def _is_manifest(file: Path) -> bool:
    return file.suffix.lower() in _SUFFIXES and file.stem != "kustomization" and not file.name.startswith(".")


def kustomized(part: Kustomize) -> list[Obj]:
    try:
        built = process.run([tools.locate(tools.KUBECTL), "kustomize", part.folder], timeout=300)
    except process.CommandError as error:
        raise UsageError(f"kustomize cannot build {part.folder}: {error.output.strip()[-1500:]}") from None
    return parse_objects(built, part.folder)
