"""Image references, and recipes for images that the harness builds."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

PYTHON_IMAGE = "python:3.13-slim-trixie"
"""Runs the writer, the canary and the fault agents, and is the base of the sample's images."""
MISSING_IMAGES = "seatrial.invalid/"
"""Where `break_image` takes its images from."""

REFERENCE = re.compile(
    r"(?P<repository>[A-Za-z0-9][\w.-]*(?::\d+(?=/))?(?:/[a-z0-9][\w.-]*)*)"
    r"(?::(?P<tag>\w[\w.-]*))?(?:@(?P<digest>sha256:[0-9a-f]{64}))?"
)


class ImageName(NamedTuple):
    repository: str
    """With its registry, as containerd spells it."""
    tag: str
    digest: str

    @classmethod
    def parse(cls, reference: str) -> "ImageName":
        found = REFERENCE.fullmatch(reference)
        if not found:
            raise ValueError(f"{reference!r} is not an image name")
        repository = found["repository"]
        first, slash, _ = repository.partition("/")
        if not slash or not ("." in first or ":" in first or first == "localhost"):
            repository = f"docker.io/{repository}"
        if repository.startswith("docker.io/") and repository.count("/") == 1:
            repository = repository.replace("/", "/library/")
        return cls(repository, found["tag"] or "", found["digest"] or "")

    @property
    def on_docker_hub(self) -> str:
        """The repository that this one would be a mirror of."""
        return f"docker.io/{self.repository.partition('/')[2]}"

    def __str__(self) -> str:
        return f"{self.repository}:{self.tag or 'latest'}"


def same_image(one: str, other: str) -> bool:
    """Whether two names mean one image: `same_image("redis", "docker.io/library/redis:latest")` is true."""
    try:
        first, second = ImageName.parse(one), ImageName.parse(other)
    except ValueError:
        return one == other
    # A webhook may add a digest, so one alone says nothing.
    return str(first) == str(second) and (first.digest == second.digest or not (first.digest and second.digest))


@dataclass(frozen=True)
class Recipe:
    """A Dockerfile whose build needs no network. It starts from the build argument PYTHON."""

    folder: Path
    arguments: dict[str, str]
    stage: Callable[[Path, str], None]
    """Downloads what the Dockerfile copies, given the build folder and the architecture."""
