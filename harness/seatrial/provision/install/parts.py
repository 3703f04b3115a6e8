"""What an operator's installation consists of. A part has a name, by which an option can replace it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from seatrial.host.documents import read_mapping
from seatrial.host.kubernetes_yaml import MANIFEST
from seatrial.model.errors import UsageError
from seatrial.model.merging import merged
from seatrial.model.objects import Obj

MAIN_PART = "operator"


@dataclass(frozen=True)
class Helm:
    """Install a Helm chart. `chart` is its name in `repository`, an `oci://` address, or a local path.

    Example::

        def install(self):
            return [Helm("acme", repository="https://charts.example.com", version="1.2.0", values={"debug": True})]

    Raises:
        UsageError: before the first test, if the chart does not exist locally or does not render.
        InfrastructureError: before the first test, if it cannot be downloaded.
    """

    chart: str | Path
    repository: str = ""
    version: str = ""
    values: Mapping[str, Any] = field(default_factory=dict)
    release: str = ""
    name: str = MAIN_PART
    api_versions: Sequence[str] = ()
    """APIs that the chart asks for and no earlier part installs, such as `cert-manager.io/v1`."""


@dataclass(frozen=True)
class Manifests:
    """Install files, folders, URLs or dicts with server-side apply. Namespaces and CRDs go first.

    Example::

        def install(self):
            return [Manifests(HERE / "crds", name="crds"), Manifests(HERE / "operator.yaml")]

    Raises:
        UsageError: before the first test, if a source is missing or does not hold Kubernetes objects.
        InfrastructureError: before the first test, if a URL cannot be reached.
    """

    sources: str | Path | Sequence[str | Path | Obj]
    name: str = MAIN_PART


@dataclass(frozen=True)
class Kustomize:
    """Install what `kubectl kustomize` builds from a folder.

    Example::

        def install(self):
            return [Kustomize(HERE / "config/default")]

    Raises:
        UsageError: before the first test, if the folder does not build.
    """

    folder: str | Path
    name: str = MAIN_PART


@dataclass(frozen=True)
class Installed:
    """Use an operator that is already in the cluster. seatrial neither changes nor removes it.

    Example::

        def install(self):
            return [Installed()]

    Raises:
        UsageError: before the first test, if the cluster does not serve the profile's kind.
    """

    name: str = MAIN_PART


Part = Helm | Manifests | Kustomize | Installed


def split_assignment(option: str) -> tuple[str, str]:
    """`crds=path` or a bare `path`, which is for the main part."""
    name, sign, value = option.partition("=")
    return (name, value) if sign and "/" not in name else (MAIN_PART, option)


def with_source(part: Part, source: str) -> Part:
    if source == "installed":
        return Installed(part.name)
    path = Path(source).expanduser()
    if source.startswith("oci://") or (path / "Chart.yaml").is_file() or (path.is_file() and path.suffix == ".tgz"):
        chart = source if source.startswith("oci://") else path.resolve()
        if isinstance(part, Helm):
            return replace(part, chart=chart, repository="", version="", release=release_of(part))
        return Helm(chart, name=part.name)
    if source.startswith(("http://", "https://")):
        return Manifests(source, part.name)
    if not path.exists():
        raise UsageError(
            f"--seatrial-source: there is no {source}. Name a chart, a manifest, a folder of them or a URL."
        )
    if any((path / name).is_file() for name in ("kustomization.yaml", "kustomization.yml", "Kustomization")):
        return Kustomize(path.resolve(), part.name)
    return Manifests(path.resolve(), part.name)


def with_values(part: Part, file: str) -> Part:
    if not isinstance(part, Helm):
        raise UsageError(f"--seatrial-values: the part {part.name!r} is not a Helm chart, so it takes no values.")
    return replace(part, values=merged(part.values, read_mapping(Path(file).expanduser(), MANIFEST)))


def release_of(part: Helm) -> str:
    return part.release or (str(part.chart) if part.repository else part.name)
