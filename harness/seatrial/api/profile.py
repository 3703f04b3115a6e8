"""The class that describes an operator."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from seatrial.api.state import Member, Spec, State
from seatrial.diagnose.findings import Rule
from seatrial.model.connection import Connection
from seatrial.model.errors import Unsupported, UsageError
from seatrial.model.images import Recipe, same_image
from seatrial.model.objects import Kind, Obj, dig
from seatrial.model.pods import is_ready
from seatrial.model.promises import Promises
from seatrial.observe.wait.conditions import Verdict, has_condition
from seatrial.provision.install.parts import Part

if TYPE_CHECKING:
    from seatrial.api.database import Database

_MISSING = "seatrial.invalid/"
"""Where `break_image` takes its images from."""


class Profile:
    """Subclass this. A scenario that needs something you leave out is skipped, and says so.

    Keyword arguments, and `--seatrial-set`, override attributes: `CloudNativePG(replicas=2)`.
    """

    kind: Kind
    """The custom resource that describes a database."""
    operator_namespace: str
    operator_labels: Mapping[str, str] = {}
    """Select the operator's own pods, if its namespace holds others."""
    versions: Sequence[str]
    """The version to create, then the one to upgrade to."""
    image: str = ""
    """The database's image, with `{version}` in it."""
    replicas: int = 3
    scalable: bool = True
    scale_by: int = 1
    """How many members the scenarios add: 2 if the count must stay odd. Negative if the cluster has no room."""
    promises: Promises = Promises()
    related_kinds: Sequence[Kind] = ()
    """Other custom resources to record."""
    rules: Sequence[Rule] = ()
    """Diagnosis rules of this operator's own."""

    def __init__(self, **attributes: Any) -> None:
        for name, value in attributes.items():
            if name not in self._attribute_names():
                raise UsageError(
                    f"{type(self).__name__} has no attribute {name!r}. It has: {', '.join(self._attribute_names())}."
                )
            setattr(self, name, value)

    def install(self) -> Sequence[Part]:
        raise NotImplementedError

    def resource(self, spec: Spec) -> Obj | Sequence[Obj]:
        """The custom resource, alone or in a list with the objects that it needs, such as a Secret."""
        raise NotImplementedError

    def member_labels(self, name: str) -> Mapping[str, str]:
        """The labels of the pods of the database with this name."""
        raise NotImplementedError

    def connection(self, name: str) -> Connection:
        raise NotImplementedError

    def ready(self, state: State) -> Verdict | bool:
        """The operator's own word. The harness also checks the generation, pods, nodes, images and Services."""
        return has_condition("Ready")(state.resource)

    def primary(self, state: State) -> str | None:
        """The name of the pod that takes writes; None while there is none."""
        raise self._leaves_out("primary")

    def services(self, spec: Spec) -> Sequence[str]:
        """The Services that must have endpoints."""
        return [self.connection(spec.name).service]

    def member_count(self, spec: Spec) -> int:
        return spec.replicas

    def stores_data(self, member: Member) -> bool:
        return True

    def images(self, version: str) -> Sequence[str]:
        return [self.image.format(version=version)] if self.image else []

    def runs(self, member: Member, spec: Spec) -> bool:
        """Whether the member's pod asks for the spec's version. A sidecar that every version has does not decide."""
        images = [container["image"] for container in dig(member.pod, "spec.containers")]
        if not spec.images:
            is_behind = any(_names(images[0], version) for version in self.versions if version not in spec.version)
            return _names(images[0], spec.version) or (not is_behind and any(_names(i, spec.version) for i in images))
        present = [any(same_image(image, wanted) for image in images) for wanted in spec.images]
        # What an image that the pod lacks is called in the other versions. A member need not have every image.
        in_its_place = {
            _release_of(image)
            for version in self.versions
            for image, is_present in zip(self.images(version), present, strict=False)
            if not is_present
        }
        others = [image for image in images if not any(same_image(image, wanted) for wanted in spec.images)]
        return any(present) and not any(_release_of(i) in in_its_place or i.startswith(_MISSING) for i in others)

    def reported_version(self, database: "Database", member: Member) -> str | None:
        """The member's own word. None if the client cannot ask."""
        return database._ask_version(member)

    def change(self, database: "Database", old: Spec, new: Spec) -> None:
        """Upgrade or scale. By default, patch whatever differs between the two resources."""
        database.patch(_difference(self._custom_resource(old), self._custom_resource(new)))

    def sabotage(self, database: "Database") -> None:
        """Break the database so that an upgrade needs forcing, and return once it is broken."""
        database.break_image()

    def force(self, database: "Database") -> None:
        """Make the operator upgrade a broken database to `database.spec`."""
        raise self._leaves_out("force")

    def after_force(self, database: "Database") -> None:
        return

    def previous_install(self) -> Sequence[Part]:
        """The operator's release before this one, for the operator upgrade."""
        raise self._leaves_out("previous_install")

    def _delete_stuck_pods(self, database: "Database") -> None:
        for member in database.members():
            if not is_ready(member.pod) and not self.runs(member, database.spec):
                database.cluster.delete("Pod", member.name)

    def _recipes(self) -> Mapping[str, Recipe]:
        return {}

    def _objects(self, spec: Spec) -> list[Obj]:
        made = self.resource(spec)
        return [made] if isinstance(made, dict) else list(made)

    def _custom_resource(self, spec: Spec) -> Obj:
        return next(obj for obj in self._objects(spec) if Kind.of(obj) == self.kind)

    def _require(self, method: str) -> None:
        if getattr(type(self), method) is getattr(Profile, method):
            raise self._leaves_out(method)

    def _leaves_out(self, method: str) -> Unsupported:
        return Unsupported(f"the profile {type(self).__name__} has no {method}()")

    @classmethod
    def _attribute_names(cls) -> list[str]:
        declared = {name for base in cls.__mro__ for name in (*vars(base), *getattr(base, "__annotations__", ()))}
        return sorted(name for name in declared if not name.startswith("_") and not callable(getattr(cls, name, None)))


def _names(image: str, version: str) -> bool:
    return bool(re.search(rf"(?<!\d)(?<!\d\.){re.escape(version)}(?!\d)", image.rpartition("/")[2]))


def _release_of(image: str) -> str:
    """Its name and tag, without the registry and the ID that a local image gets in the cluster."""
    return re.sub(r"-[0-9a-f]{12}(?=:)", "", image.rpartition("/")[2])


def _difference(old: Obj, new: Obj) -> Obj:
    """A merge patch. It leaves alone what the operator or its webhooks have filled in."""
    patch: Obj = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != old.get(key):
            both = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = _difference(old[key], value) if both else value
    return patch
