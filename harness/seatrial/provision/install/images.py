"""Decides, for each image that a run needs, whether it comes from its registry or from the local engine."""

import shutil
import tempfile
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path

from seatrial.host.engine import LocalImage
from seatrial.host.locks import locked
from seatrial.host.places import cache_folder
from seatrial.host.stored import fingerprint
from seatrial.model.errors import InfrastructureError, UsageError
from seatrial.model.images import PYTHON_IMAGE, ImageName, Recipe
from seatrial.provision.object_store.recipe import STORE_IMAGE, STORE_RECIPE
from seatrial.provision.providers.base import Provider
from seatrial.provision.providers.engines import python_image
from seatrial.sample.recipes import recipe_of


def parse_replacements(options: Sequence[str]) -> dict[ImageName, str]:
    replacements = {}
    for option in options:
        original, _, local = option.rpartition("=")
        try:
            ImageName.parse(local)
            replacements[ImageName.parse(original or local)] = local
        except ValueError as error:
            raise UsageError(f"--seatrial-image={option}: {error}. Write IMAGE=LOCAL, or LOCAL alone.") from None
    return replacements


class Images:
    """A local image goes into the cluster under a name that holds its ID, so a rebuilt one is a changed spec."""

    def __init__(self, provider: Provider, options: Sequence[str]) -> None:
        self.replaced: dict[str, str] = {}
        """From each name as it was written to its name in the cluster."""
        self._provider = provider
        self._replacements = parse_replacements(options)
        store = ImageName.parse(STORE_IMAGE).repository  # no test has asked for that yet when the options are judged
        self._unused = {name for name in self._replacements if name.repository != store}
        self._local: dict[str, LocalImage] = {}
        self._public: set[str] = set()
        self._delivered: dict[frozenset[str], set[str]] = {}
        """By the nodes that were out of reach."""

    def replacement(self, reference: str) -> str | None:
        """The name in the cluster of an image that an option or a recipe supplies; otherwise None."""
        if reference not in self.replaced and (source := self._source_of(reference)):
            self._adopt(reference, source)
        return self.replaced.get(reference)

    def python(self) -> str:
        provider = self._provider
        if not self.replacement(PYTHON_IMAGE) and provider.shares_engine():
            self._adopt(PYTHON_IMAGE, python_image(provider.engine, provider.architecture(), provider.steps))
        return self.replaced.get(PYTHON_IMAGE, PYTHON_IMAGE)

    def object_store(self) -> str:
        if not self.replacement(STORE_IMAGE) and not self._provider.can_pull(STORE_IMAGE):
            self._adopt(STORE_IMAGE, self._build(STORE_IMAGE, STORE_RECIPE))
        self.expect([STORE_IMAGE])
        return self.replaced.get(STORE_IMAGE, STORE_IMAGE)

    def expect(self, references: Iterable[str]) -> None:
        """Pods are likely to need these, so `deliver` puts them on the nodes if it can."""
        self._public.update(references)

    def require(self, references: Iterable[str]) -> None:
        """Make sure, before any cluster exists, that the nodes will be able to get these."""
        missing = []
        for reference in dict.fromkeys(references):
            try:
                ImageName.parse(reference)
            except ValueError:
                continue  # a placeholder that the operator fills in
            if self.replacement(reference) or self._provider.can_pull(reference):
                self.expect([reference])
            elif self._provider.engine.find(reference):
                self._adopt(reference, reference)
            else:
                missing.append(reference)
        if missing:
            raise InfrastructureError(
                f"No network: Docker cannot reach the registry of {', '.join(missing)}.\n"
                "Connect, or supply each image yourself with --seatrial-image IMAGE=LOCAL."
            )

    def refuse_unused(self) -> None:
        """A replacement that matches nothing would leave the public build under test, and nobody would know."""
        for name in self._unused:
            raise UsageError(
                f"--seatrial-image: neither the operator nor the database uses {name.repository}"
                f"{':' + name.tag if name.tag else ''}. Write the name as the chart or the profile has it."
            )

    def adopt(self, reference: str) -> str:
        """Take an image from the local engine even if it could be pulled."""
        return self._adopt(reference, reference)

    def deliver(self, *only: str) -> None:
        delivered = self._delivered.setdefault(frozenset(self._provider.out_of_reach), set())
        names = (self._local.keys() & set(only) if only else self._local.keys()) - delivered
        if names:
            with locked(cache_folder() / "images.lock"):
                self._provider.deliver({name: self._local[name] for name in sorted(names)})
            delivered |= names
        public = self._public - self.replaced.keys() - self._local.keys() - delivered
        # While the cluster is being made, this runs on a thread, where Ctrl-C could not end a long pull.
        if public and not only and self._provider.record.created:
            with locked(cache_folder() / "images.lock"):
                self._provider.preload(sorted(public))
            delivered |= public

    def _source_of(self, reference: str) -> str | None:
        try:
            name = ImageName.parse(reference)
        except ValueError:
            return None
        mirrors = [key.repository for key in self._replacements if key.on_docker_hub == name.repository]
        for repository, (tag, digest) in product([name.repository, *mirrors], (name[1:], (name.tag, ""), ("", ""))):
            if (key := ImageName(repository, tag, digest)) in self._replacements:
                self._unused.discard(key)
                return self._replacements[key]
        return self._build(reference, recipe) if (recipe := recipe_of(reference)) else None

    def _adopt(self, reference: str, source: str) -> str:
        engine, wanted = self._provider.engine, self._provider.architecture()
        image = engine.find(source)
        if not image:
            raise UsageError(f"Docker ({engine}) has no image {source}. Build or pull it first.")
        if image.architecture != wanted:
            raise UsageError(
                f"The image {source} is built for {image.architecture}, and the nodes are {wanted}. "
                f"Build it with --platform linux/{wanted}."
            )
        name = ImageName.parse(reference)
        tag = name.tag if name.tag not in ("", "latest") else "local"  # `latest` is always pulled
        in_cluster = f"{self._provider.image_prefix()}/{name.repository.rpartition('/')[2]}-{image.id[:12]}:{tag}"
        self._local[in_cluster], self.replaced[reference] = image, in_cluster
        return in_cluster

    def _build(self, reference: str, recipe: Recipe) -> str:
        provider = self._provider
        provider.image_prefix()  # with nowhere to put the image, say so before building it
        engine, architecture = provider.engine, provider.architecture()
        base = self._source_of(PYTHON_IMAGE) or python_image(engine, architecture, provider.steps)
        tag = f"{reference}-{fingerprint(recipe.folder, recipe.arguments, architecture, engine.find(base))}"
        with locked(cache_folder() / "builds.lock"):
            if not engine.find(tag):
                with provider.steps.step(f"Build {reference}", "phase"), tempfile.TemporaryDirectory() as scratch:
                    folder = Path(scratch, "context")
                    shutil.copytree(recipe.folder, folder, ignore=shutil.ignore_patterns("__pycache__"))
                    recipe.stage(folder, architecture)
                    engine.build(folder, tag, {"PYTHON": base, **recipe.arguments}, architecture)
        return tag
