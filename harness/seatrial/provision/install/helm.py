"""Runs the real helm."""

import json
import shlex
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from seatrial.host import process, tools
from seatrial.host.documents import parse_objects
from seatrial.host.locks import filled_once
from seatrial.host.places import cache_folder
from seatrial.host.stored import fingerprint
from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.errors import InfrastructureError, UsageError
from seatrial.model.objects import Obj, labels_of, name_of
from seatrial.provision.install import rewrite
from seatrial.provision.install.parts import Helm, release_of

_PLUGIN = "seatrial-images"


class Chart:
    """A chart on disk, with its release's name and values."""

    def __init__(self, part: Helm, namespace: str) -> None:
        self.release, self._namespace, self._values = release_of(part), namespace, dict(part.values)
        is_remote = part.repository or str(part.chart).startswith("oci://")
        self.path = _pull(part) if is_remote else Path(part.chart)
        if not self.path.exists():
            raise UsageError(f"There is no chart at {self.path}. For one in a repository, give Helm(repository=...).")

    def identity(self) -> str:
        """A hash of the inputs. The rendered objects differ each time: they hold new certificates and passwords."""
        return fingerprint(self.path, self.release, self._values)

    def render(self, kubernetes: str) -> list[Obj]:
        try:
            rendered = self._run("template", f"--kube-version={kubernetes}", "--no-hooks")
        except process.CommandError as error:
            raise UsageError(f"Helm cannot render {self.path}: {error.output.strip()[-1500:]}") from None
        return parse_objects(rendered, f"the chart {self.path}", exact=False)

    def definitions(self) -> list[Obj]:
        """Helm installs a chart's crds folder once and never updates it, so the caller applies it."""
        return parse_objects(_helm("show", "crds", self.path), f"the CRDs of {self.path}", exact=False)

    def install(self, kube: Kube, replaced: Mapping[str, str], timeout: float) -> None:
        for secret in kube.list(kinds.SECRET, self._namespace, {"owner": "helm", "name": self.release}):
            if labels_of(secret).get("status", "").startswith("pending"):  # left by an interrupted run; it blocks Helm
                kube.delete(kinds.SECRET, self._namespace, name_of(secret))
        with tempfile.TemporaryDirectory(prefix="seatrial-") as scratch:
            arguments, env = _post_renderer(Path(scratch), replaced)
            # With an empty discovery cache, Helm sees the CRDs that were applied a moment ago.
            env["KUBECACHEDIR"] = str(Path(scratch, "discovery"))
            arguments += ["--install", "--skip-crds", "--take-ownership", f"--timeout={timeout:.0f}s", *_access(kube)]
            self._run("upgrade", *arguments, env=env, timeout=timeout + 60)

    def _run(self, verb: str, *arguments: str, env: Mapping[str, str] | None = None, timeout: float = 120) -> str:
        with tempfile.NamedTemporaryFile("w", prefix="seatrial-", suffix=".json") as values:
            json.dump(self._values, values)
            values.flush()
            common = (self.release, self.path, f"--namespace={self._namespace}", f"--values={values.name}")
            return _helm(verb, *common, *arguments, env=env, timeout=timeout)


def uninstall(kube: Kube, namespace: str, release: str) -> None:
    _helm("uninstall", release, f"--namespace={namespace}", "--ignore-not-found", *_access(kube), timeout=400)


def _helm(*arguments: str | Path, env: Mapping[str, str] | None = None, timeout: float = 120) -> str:
    own = {"HELM_CACHE_HOME": str(cache_folder() / "helm"), "HELM_KUBECONTEXT": ""}
    return process.run([tools.locate(tools.HELM), *arguments], env=own | dict(env or {}), timeout=timeout)


def _access(kube: Kube) -> list[str]:
    return [f"--kubeconfig={kube.kubeconfig}", *([f"--kube-context={kube.context}"] if kube.context else [])]


def _pull(part: Helm) -> Path:
    def fill(folder: Path) -> None:
        options = [f"--{key}={value}" for key, value in (("repo", part.repository), ("version", part.version)) if value]
        try:
            _helm("pull", part.chart, *options, f"--destination={folder}")
        except process.CommandError as error:
            raise InfrastructureError(
                f"Cannot download the chart {part.chart} {part.version}; "
                f"is there a network? {error.output.strip()[-400:]}\n"
                f"To use a local copy, pass --seatrial-source {part.name}=PATH."
            ) from None

    folder = cache_folder() / "charts" / fingerprint(str(part.chart), part.repository, part.version)
    if not part.version:  # "the latest" can change
        (folder / ".complete").unlink(missing_ok=True)
    return next(filled_once(folder, fill).glob("*.tgz"))


def _post_renderer(folder: Path, replaced: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Helm 3 takes a program, and Helm 4 only a plugin."""
    program = folder / _PLUGIN / "render"
    program.parent.mkdir()
    program.write_text(
        f"#!/bin/sh\nexec {shlex.join([sys.executable, '-m', rewrite.__name__, json.dumps(replaced)])}\n"
    )
    program.chmod(0o755)
    if tools.version_of(tools.HELM, tools.locate(tools.HELM)) < (4, 0):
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
    return [f"--post-renderer={_PLUGIN}", "--server-side=true", "--force-conflicts"], {"HELM_PLUGINS": str(folder)}
