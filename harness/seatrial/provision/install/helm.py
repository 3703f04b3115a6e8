"""Runs the real helm."""

import json
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from seatrial.host import process, tools
from seatrial.host.documents import parse_documents, parse_objects, read_text
from seatrial.host.downloads import NETWORK_TROUBLE
from seatrial.host.locks import filled_once
from seatrial.host.places import cache_folder
from seatrial.host.stored import fingerprint
from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.errors import InfrastructureError, UsageError
from seatrial.model.objects import Kind, Obj, dig, labels_of, name_of, namespace_of
from seatrial.provision.install import rewrite
from seatrial.provision.install.parts import Helm, release_of

_PLUGIN = "seatrial-images"
_HOOK = "helm.sh/hook"
_POLICY = "helm.sh/resource-policy"
_IN_CRDS_FOLDER = re.compile(r"[^/]+/(charts/[^/]+/)*crds/")
_NEEDS_API = (
    "\nIf the chart needs an API, put the part that installs it first. "
    'If the cluster has it already, name it: Helm(api_versions=["GROUP/VERSION"]).'
)

ObjectId = tuple[str, str, str]


class Rendered(NamedTuple):
    objects: list[Obj]
    definitions: list[Obj]
    """The crds folders of the chart and its enabled subcharts. Helm never updates them, so the caller applies them."""
    hooks: list[Obj]


class Chart:
    """A chart on disk, with its release's name and values."""

    def __init__(self, part: Helm, namespace: str) -> None:
        self.release, self._namespace, self._values = release_of(part), namespace, dict(part.values)
        self._api_versions = {part.api_versions} if isinstance(part.api_versions, str) else set(part.api_versions)
        is_remote = part.repository or str(part.chart).startswith("oci://")
        self.path = _pull(part) if is_remote else Path(part.chart)
        if not self.path.exists():
            raise UsageError(f"There is no chart at {self.path}. For one in a repository, give Helm(repository=...).")
        self._program = tools.locate(tools.HELM)

    def identity(self) -> str:
        """A hash of the inputs. The rendered objects differ each time: they hold new certificates and passwords."""
        return fingerprint(self.path, self.release, self._values)

    def render(self, kubernetes: str, earlier: Sequence[Obj]) -> Rendered:
        """Render for a cluster of this version, to which the `earlier` objects have been applied."""
        definitions: list[Obj] = []
        hooks: list[Obj] = []
        # `helm show crds` includes disabled subcharts, and Helm 3 prints nothing between its files.
        with tempfile.TemporaryDirectory(prefix="seatrial-") as folder:
            self._template(kubernetes, earlier, "--include-crds", "--skip-tests", f"--output-dir={folder}")
            for file in sorted(filter(Path.is_file, Path(folder).rglob("*"))):
                name, text = file.relative_to(folder).as_posix(), read_text(file)
                if _IN_CRDS_FOLDER.match(name):
                    definitions += parse_objects(text, name, exact=False)
                elif _HOOK in text:
                    hooks += filter(hook_events, parse_documents(text, name))
        rendered = self._template(kubernetes, [*earlier, *definitions], "--no-hooks")
        return Rendered(parse_objects(rendered, f"the chart {self.path}", exact=False), definitions, hooks)

    def replace_images_in_hooks(self) -> None:
        """Helm 3 keeps hooks from the post-renderer, so such a chart is installed with Helm 4."""
        if _is_helm_3(self._program):
            try:
                self._program = tools.pinned_copy(tools.HELM)
            except InfrastructureError as error:
                raise InfrastructureError(
                    f"A hook of {self.path} uses a local image, which takes Helm 4. Put that on PATH. {error}"
                ) from None

    def spare(self, kube: Kube, moved: Collection[ObjectId]) -> list[Obj]:
        """An upgrade deletes what has left the chart. Keep these from that, and return those that it would have hit."""
        spared = []
        for obj in _released(kube, self._namespace, self.release) if moved else ():
            place = Kind.of(obj), namespace_of(obj) or self._namespace, name_of(obj)
            if id_of(obj) in moved and dig(obj, "metadata.annotations", {}).get(_POLICY) != "keep" and kube.get(*place):
                kube.patch(*place, {"metadata": {"annotations": {_POLICY: "keep"}}})
                spared.append(obj)
        return spared

    def install(self, kube: Kube, replaced: Mapping[str, str], timeout: float) -> None:
        for secret in _revisions(kube, self._namespace, self.release):
            if labels_of(secret).get("status", "").startswith("pending"):  # left by an interrupted run; it blocks Helm
                kube.delete(kinds.SECRET, self._namespace, name_of(secret))
        with tempfile.TemporaryDirectory(prefix="seatrial-") as scratch:
            arguments, env = _post_renderer(self._program, Path(scratch), replaced)
            # With an empty discovery cache, Helm sees the CRDs that were applied a moment ago.
            env["KUBECACHEDIR"] = str(Path(scratch, "discovery"))
            arguments += ["--install", "--skip-crds", "--take-ownership", f"--timeout={timeout:.0f}s", *_access(kube)]
            self._run("upgrade", *arguments, env=env, timeout=timeout + 60)

    def _template(self, kubernetes: str, present: Sequence[Obj], *arguments: str) -> str:
        served = (f"--api-versions={name}" for name in sorted({*self._api_versions, *_api_versions_of(present)}))
        try:
            return self._run("template", f"--kube-version={kubernetes}", *served, *arguments)
        except process.CommandError as error:
            advice = _NEEDS_API if re.search(r"\w\.\w+/v\d|CRD", error.output) else ""
            if "missing in charts/" in error.output:
                advice = f"\nFetch them: {tools.as_typed(tools.HELM)} dependency build {shlex.quote(str(self.path))}"
            raise UsageError(f"Helm cannot render {self.path}: {error.output.strip()[-1500:]}{advice}") from None

    def _run(self, verb: str, *arguments: str, env: Mapping[str, str] | None = None, timeout: float = 120) -> str:
        with tempfile.NamedTemporaryFile("w", prefix="seatrial-", suffix=".json") as values:
            json.dump(self._values, values)
            values.flush()
            common = (self.release, self.path, f"--namespace={self._namespace}", f"--values={values.name}")
            return _helm(verb, *common, *arguments, program=self._program, env=env, timeout=timeout)


def id_of(obj: Obj) -> ObjectId:
    """Without the namespace, which charts also write into objects that have none."""
    return Kind.of(obj).group, obj["kind"], name_of(obj)


def hook_events(obj: Obj) -> set[str]:
    """When Helm applies this object, such as `pre-install`. Empty if it is not a hook."""
    return set(re.findall(r"[\w-]+", str(dig(obj, "metadata.annotations", {}).get(_HOOK, ""))))


def uninstall(kube: Kube, namespace: str, release: str, kept_kinds: Collection[str]) -> None:
    """`helm uninstall` cannot be told to keep a CRD, and with that every database would go."""
    for obj in reversed(_released(kube, namespace, release)):
        if obj["kind"] not in kept_kinds and dig(obj, "metadata.annotations", {}).get(_POLICY) != "keep":
            kube.delete(Kind.of(obj), namespace_of(obj) or namespace, name_of(obj))
    for secret in _revisions(kube, namespace, release):
        kube.delete(kinds.SECRET, namespace, name_of(secret))


def _revisions(kube: Kube, namespace: str, release: str) -> list[Obj]:
    return kube.list(kinds.SECRET, namespace, {"owner": "helm", "name": release})


def _released(kube: Kube, namespace: str, release: str) -> list[Obj]:
    if not _revisions(kube, namespace, release):
        return []
    manifest = _helm("get", "manifest", release, f"--namespace={namespace}", *_access(kube))
    return parse_objects(manifest, f"the release {release}", exact=False)


def _api_versions_of(objects: Sequence[Obj]) -> Iterator[str]:
    """What the CRDs among these add to a chart's `.Capabilities.APIVersions`."""
    for crd in (obj for obj in objects if obj.get("kind") == kinds.CRD.name):
        for version in dig(crd, "spec.versions", []):
            if version.get("served"):
                name = f"{dig(crd, 'spec.group')}/{version.get('name')}"
                yield from (name, f"{name}/{dig(crd, 'spec.names.kind')}")


def _is_helm_3(program: Path) -> bool:
    return tools.version_of(tools.HELM, program) < (4, 0)


def _helm(
    *arguments: str | Path, program: Path | None = None, env: Mapping[str, str] | None = None, timeout: float = 120
) -> str:
    home = cache_folder() / "helm"
    # Helm fails unless its cache holds the index of every repository that it knows, so it must not know the user's.
    own = {"HELM_CACHE_HOME": str(home), "HELM_REPOSITORY_CONFIG": str(home / "none.yaml"), "HELM_KUBECONTEXT": ""}
    return process.run([program or tools.locate(tools.HELM), *arguments], env=own | dict(env or {}), timeout=timeout)


def _access(kube: Kube) -> list[str]:
    return [f"--kubeconfig={kube.kubeconfig}", *([f"--kube-context={kube.context}"] if kube.context else [])]


def _pull(part: Helm) -> Path:
    def download(folder: Path) -> None:
        options = [f"--{key}={value}" for key, value in (("repo", part.repository), ("version", part.version)) if value]
        try:
            _helm("pull", part.chart, *options, f"--destination={folder}")
        except process.CommandError as error:
            question = "; is there a network?" if NETWORK_TROUBLE.search(error.output) else "."
            raise InfrastructureError(
                f"Cannot download the chart {part.chart} {part.version}{question} {error.output.strip()[-400:]}\n"
                f"To use a local copy, pass --seatrial-source {part.name}=PATH."
            ) from None

    def cached(key: str, fill: Callable[[Path], object]) -> Path:
        return next(filled_once(cache_folder() / "charts" / key, fill).glob("*.tgz"))

    if part.version:
        return cached(fingerprint(str(part.chart), part.repository, part.version), download)
    # "The latest" can change. It is kept by its content, since another worker may still read an earlier download.
    with tempfile.TemporaryDirectory(prefix="seatrial-") as scratch:
        download(latest := Path(scratch))
        return cached(fingerprint(latest), lambda folder: shutil.copytree(latest, folder, dirs_exist_ok=True))


def _post_renderer(helm: Path, folder: Path, replaced: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Helm 3 takes a program, and Helm 4 only a plugin."""
    program = folder / _PLUGIN / "render"
    program.parent.mkdir()
    program.write_text(
        f"#!/bin/sh\nexec {shlex.join([sys.executable, '-m', rewrite.__name__, json.dumps(replaced)])}\n"
    )
    program.chmod(0o755)
    if _is_helm_3(helm):
        return [f"--post-renderer={program}"], {}
    plugin = {
        "apiVersion": "v1",
        "type": "postrenderer/v1",
        "name": _PLUGIN,
        "version": "1.0.0",
        "runtime": "subprocess",
    }
    runtime = {"runtimeConfig": {"platformCommand": [{"command": str(program)}]}}
    (program.parent / "plugin.yaml").write_text(json.dumps(plugin | runtime))
    # As Helm 3 does. Server-side apply refuses a custom resource in which a template left a field empty.
    return [f"--post-renderer={_PLUGIN}", "--server-side=false"], {"HELM_PLUGINS": str(folder)}
