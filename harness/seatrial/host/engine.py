"""A Docker engine: finding it, and building, inspecting and publishing images in it."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import docker
import requests
from docker.context import ContextAPI
from docker.context.config import get_current_context_name
from docker.errors import DockerException, ImageNotFound
from docker.utils import kwargs_from_env, tar

from seatrial.host import process
from seatrial.host.downloads import NETWORK_TROUBLE, root_cause
from seatrial.host.tools import go_architecture
from seatrial.model.errors import InfrastructureError
from seatrial.model.images import ImageName


class LocalImage(NamedTuple):
    id: str
    architecture: str


def active_address() -> dict[str, str]:
    """The environment that selects the user's engine; empty for Docker's default socket."""
    if host := os.environ.get("DOCKER_HOST"):
        return {"DOCKER_HOST": host}
    name = os.environ.get("DOCKER_CONTEXT") or get_current_context_name()
    return {} if name == "default" else {"DOCKER_CONTEXT": name}


@contextlib.contextmanager
def docker_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except (DockerException, requests.RequestException) as error:
        reason = getattr(error, "explanation", None) or root_cause(error)
        raise InfrastructureError(f"Docker could not {doing}: {reason}") from None


class Engine:
    def __init__(self, address: Mapping[str, str], *, isolated: bool = False, cli_folder: Path | None = None) -> None:
        """An `isolated` engine has no network access, so it is never asked to reach a registry."""
        self.address = dict(address)
        self.isolated = isolated
        self.env = {"DOCKER_HOST": "", "DOCKER_CONTEXT": "" if address else "default", **address}
        self.env["DOCKER_DEFAULT_PLATFORM"] = ""  # kind's nodes cannot run emulated
        if cli_folder:
            self.env["PATH"] = f"{os.environ.get('PATH', '')}{os.pathsep}{cli_folder}"
        self._registries: dict[str, bool] = {}
        with docker_errors(f"be reached at {self}"):
            self.client = _connect(address)
            self._api: Any = self.client.api
            # Our builds start from local images. The library would run every credential helper for each of them.
            self._api._set_auth_headers = lambda headers: None  # type: ignore[attr-defined]  # noqa: SLF001
            self.info: dict[str, Any] = self.client.info()
        self.architecture = go_architecture(self.info["Architecture"])

    def __str__(self) -> str:
        context = self.address.get("DOCKER_CONTEXT")
        return f"context {context}" if context else self.address.get("DOCKER_HOST", "its default socket")

    def cli(
        self,
        *arguments: str | Path,
        timeout: float = 600,
        stdin: IO[bytes] | None = None,
        stdout: IO[bytes] | None = None,
    ) -> str:
        """Run the docker command, which streams archives much faster than the library does.

        Name no file to it. Docker from the snap has a /tmp of its own, and sees little of the rest.
        """
        return process.run(["docker", *arguments], env=self.env, timeout=timeout, stdin=stdin, stdout=stdout)

    def run_once(self, image: str, program: str, *arguments: str) -> str:
        """The output of a program in a container of an image that the engine has."""
        options = ("--rm", "--pull=never", "--network=none", f"--entrypoint={program}")
        return self.cli("run", *options, image, *arguments, timeout=60)

    def find(self, reference: str) -> LocalImage | None:
        with docker_errors(f"inspect {reference}"):
            try:
                found = self._api.inspect_image(reference)
            except ImageNotFound:
                return None
        return LocalImage(found["Id"].removeprefix("sha256:"), found["Architecture"])

    def has(self, reference: str, architecture: str) -> bool:
        return (found := self.find(reference)) is not None and found.architecture == architecture

    def reaches_registry_of(self, reference: str) -> bool:
        """Asks without credentials, so a refusal counts as reaching it."""
        registry = ImageName.parse(reference).repository.partition("/")[0]
        if not self.isolated and registry not in self._registries:
            try:
                self._api.inspect_distribution(reference, auth_config={})
                self._registries[registry] = True
            except (DockerException, requests.RequestException) as error:
                self._registries[registry] = not NETWORK_TROUBLE.search(str(error))
        return self._registries.get(registry, False)

    def pull(self, reference: str, architecture: str) -> None:
        self.cli("pull", "--quiet", "--platform", f"linux/{architecture}", reference, timeout=1800)

    def pull_untagged(self, reference: str) -> LocalImage:
        """What the registry has under this name now. It is pulled by its digest, so no tag of the user's moves."""
        name = ImageName.parse(reference)
        with docker_errors(f"look up {reference}"):
            digest = name.digest or self._api.inspect_distribution(reference)["Descriptor"]["digest"]
        pinned = f"{name.repository}@{digest}"
        if not self.has(pinned, self.architecture):
            self.pull(pinned, self.architecture)
        if (image := self.find(pinned)) and image.architecture == self.architecture:
            return image
        raise InfrastructureError(f"{reference} is not built for {self.architecture}.")

    def build(
        self, folder: Path, tag: str, arguments: Mapping[str, str], architecture: str, dockerfile: str = "Dockerfile"
    ) -> None:
        if architecture != self.architecture:  # on the containerd store, only BuildKit can build for another
            options = [f"--platform=linux/{architecture}", "--network=none", f"--file={dockerfile}"]
            options += [f"--build-arg={name}={value}" for name, value in arguments.items()]
            with tempfile.TemporaryFile() as context:
                tar(folder, fileobj=context)
                self.cli("build", *options, f"--tag={tag}", "-", timeout=1800, stdin=context)
            return
        output: list[str] = []
        with docker_errors(f"build {tag}"):
            for line in self._api.build(
                path=str(folder),
                tag=tag,
                buildargs=dict(arguments),
                network_mode="none",
                forcerm=True,
                rm=True,
                decode=True,
                dockerfile=dockerfile,
            ):
                output += line.get("stream", "").splitlines()
                if "error" in line:
                    tail = "".join(f"\n  {text}" for text in output[-15:] if text.strip())
                    raise InfrastructureError(f"Docker could not build {tag}: {line['error']}{tail}")

    @contextlib.contextmanager
    def tagged(self, images: Mapping[str, LocalImage]) -> Iterator[None]:
        """Tag images only during the block, so that the user's list of images does not change."""
        added = [name for name in images if not self.find(name)]
        try:
            for name in added:
                with docker_errors(f"tag {name}"):
                    self._api.tag(images[name].id, *name.rsplit(":", 1))
            yield
        finally:
            for name in added:
                with contextlib.suppress(DockerException):
                    self._api.remove_image(name, noprune=True)

    def push(self, images: Mapping[str, LocalImage]) -> None:
        with self.tagged(images):
            for name in images:
                self.cli("push", "--quiet", name, timeout=1800)

    @contextlib.contextmanager
    def archive(self, images: Mapping[str, LocalImage]) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="seatrial-") as folder:
            path = Path(folder, "images.tar")
            # The containerd store would also list platforms that were never pulled. Docker 28 brought the option.
            can_choose = "--platform" in self.cli("save", "--help")
            platform = [f"--platform=linux/{next(iter(images.values())).architecture}"] if can_choose else []
            with self.tagged(images), path.open("wb") as file:
                self.cli("save", *platform, *images, stdout=file)
            yield path

    def run_in(self, container: str, command: Sequence[str], timeout: float = 60) -> str:
        with docker_errors(f"run a command in {container}"):
            limited = ["timeout", "--kill-after=2", str(timeout), *command]
            code, output = self.client.containers.get(container).exec_run(limited)
        text = output.decode(errors="replace") if isinstance(output, bytes) else ""
        if code:
            raise process.CommandError(["docker", "exec", container, *command], f"exited with {code}:", text)
        return text


def _connect(address: Mapping[str, str]) -> docker.DockerClient:
    name = address.get("DOCKER_CONTEXT")
    if not name:
        tls = {key: value for key, value in os.environ.items() if key in ("DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH")}
        host = address.get("DOCKER_HOST", "unix:///var/run/docker.sock")
        found = kwargs_from_env({"DOCKER_HOST": host} | ({} if host.startswith("unix") else tls))
        return docker.DockerClient(timeout=180, use_ssh_client=True, **found)
    context = ContextAPI.get_context(name)
    if context is None:
        raise DockerException("there is no such context; see `docker context ls`")
    return docker.DockerClient(context.Host, tls=context.TLSConfig, timeout=180, use_ssh_client=True)
