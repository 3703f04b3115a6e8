"""The class that describes an operator."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from seatrial.diagnose.findings import Rule
from seatrial.model.connection import Connection
from seatrial.model.constraints import Count, Image, Labels, Must, ServiceName, matching
from seatrial.model.errors import Unsupported, UsageError
from seatrial.model.images import MISSING_IMAGES, same_image
from seatrial.model.known_bugs import KnownBug
from seatrial.model.merging import carried_over, merge_patch
from seatrial.model.objects import Kind, Obj, dig
from seatrial.model.promises import Promises
from seatrial.observe.wait.conditions import Verdict, has_condition
from seatrial.profile.capabilities import Components
from seatrial.profile.declarations import lacks
from seatrial.profile.handles import Database
from seatrial.profile.state import Member, Spec, State
from seatrial.provision.install.parts import Part
from seatrial.provision.object_store.location import Location, server_name

_Kind = Annotated[
    Kind,
    Must(
        'Kind("example.com/v1", "MyDatabase")',
        lambda kind: re.fullmatch(r"([a-z0-9.-]+/[a-z0-9-]+|v1) [\w-]+", "{} {}".format(*kind)),
    ),
]
_Versions = Annotated[
    Sequence[str],
    Must(
        'one or two different strings, such as ("1.0", "1.1")',
        lambda given: all(given) and 0 < len(given) == len(set(given)) <= 2,
    ),
]
_ImagePattern = Annotated[str, matching(r"([^{}]|\{version\b[^{}]*\})*", "an image's name, with {version} in it")]
_Field = Annotated[str, matching(r"(spec\b|\*).*", 'a field, such as "spec.backup"')]


class Profile:
    """Subclass this to describe an operator: `install`, `resource`, `member_labels` and `connection` are required.

    `primary`, `force`, `previous_install` and the capability classes are optional. A scenario that needs one you
    leave out is skipped, and says so.

    Keyword arguments, and `--seatrial-set`, override attributes: `CloudNativePG(replicas=2)`.
    """

    kind: _Kind
    """The custom resource that describes a database."""
    operator_namespace: Annotated[str, matching(r"[a-z0-9][a-z0-9-]*", "the name of a namespace")]
    """Where the operator's Deployment runs."""
    operator_labels: Labels = {}  # noqa: RUF012
    """Select the operator's own pods, if its namespace holds others."""
    versions: _Versions
    """The version to create, then the one to upgrade to."""
    image: _ImagePattern = ""
    """The database's image, with `{version}` in it."""
    replicas: Count = 3
    """The members of a new database."""
    scalable: bool = True
    """Whether that number may change."""
    scale_by: Annotated[int, Must("a whole number other than 0", bool)] = 1
    """How many members the scenarios add: 2 if the count must stay odd. Negative if the cluster has no room."""
    needs_bucket: bool = False
    """Each database gets a `Bucket` before it is created, which `resource` finds in `spec.bucket`."""
    promises: Promises = Promises()
    known_bugs: Sequence[KnownBug] = ()
    """Failures that are reported, but for a time do not fail the run or stop a search."""
    related_kinds: Sequence[_Kind] = ()
    """Other custom resources to record."""
    rules: Sequence[Rule] = ()
    """Diagnosis rules of this operator's own."""
    closing_checks: Sequence[Callable[[Database], Verdict | bool | None]] = ()
    """Functions that every database must pass at the end of every test. Each may assert, or return its answer."""
    excluded_fields: Sequence[_Field] = ()
    """Generated changes leave these alone, and all below them: `("spec.backup", "spec.*.hostname")`."""
    field_values: Mapping[_Field, Sequence[Any]] = {}
    """Values for generated changes, in place of seatrial's own: `{"spec.timeZone": ["Asia/Tokyo"]}`."""
    examples: str | Path = ""
    """A folder of the operator's example manifests, from which the searches take values that belong together."""

    def __init__(self, **attributes: Any) -> None:
        for name, value in attributes.items():
            if name not in attribute_names(self):
                raise UsageError(
                    f"{type(self).__name__} has no attribute {name!r}. It has: {', '.join(attribute_names(self))}."
                )
            setattr(self, name, value)

    def install(self) -> Sequence[Part]:
        """The parts of the operator's installation, in order: `[Helm("charts/acme")]`."""
        raise NotImplementedError

    def resource(self, spec: Spec) -> Obj | Sequence[Obj]:
        """The custom resource, alone or in a list with the objects that it needs, such as a Secret."""
        raise NotImplementedError

    def member_labels(self, name: str) -> Labels:
        """The labels of the pods of the database with this name."""
        raise NotImplementedError

    def connection(self, name: str) -> Connection:
        """How clients reach the database with this name."""
        raise NotImplementedError

    def ready(self, state: State) -> Verdict | bool:
        """Whether the resource's status says that it is ready. seatrial itself checks pods, nodes and Services."""
        return has_condition("Ready")(state.resource)

    def services(self, spec: Spec) -> Sequence[ServiceName]:
        """The Services that must have endpoints."""
        return [self.connection(spec.name).service]

    def member_count(self, spec: Spec) -> Count:
        """How many pods `member_labels` selects."""
        return spec.replicas + sum(spec.components.values())

    def stores_data(self, member: Member) -> bool:
        """Whether this member must keep files on a volume. A proxy need not."""
        return True

    def images(self, version: str) -> Sequence[Image]:
        """The database's images, if it has several."""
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
        return any(present) and not any(_release_of(i) in in_its_place or i.startswith(MISSING_IMAGES) for i in others)

    def reported_version(self, database: Database, member: Member) -> str | None:
        """The version that the member reports. None if the client cannot ask."""
        version: str | None = database.version_of(member)
        return version

    def change(self, database: Database, old: Spec, new: Spec) -> None:
        """Upgrade or scale. By default, patch whatever differs between the two resources, and keep earlier patches."""
        before, after = custom_resource(self, old), custom_resource(self, new)
        live = database.cluster.get(self.kind, database.name) or before
        database.patch(merge_patch(live, carried_over(before, after, live)))

    def departures(self) -> Sequence[str]:
        """Where this profile sets something else than the operator's default. The run's summary says so."""
        return ()

    def primary(self, state: State) -> str | None:
        """The name of the pod that takes writes, or None while there is none: `state.field("status.primary")`."""
        raise Unsupported(lacks(self, "primary"))

    def force(self, database: Database) -> None:
        """Make the operator upgrade a broken database to `database.spec`: `database.annotate(FORCE, "true")`."""
        raise Unsupported(lacks(self, "force"))

    def after_force(self, database: Database) -> None:
        """Undo the forcing, once the upgrade is over: `database.annotate(FORCE, None)`."""

    def sabotage(self, database: Database) -> None:
        """Break the database so that an upgrade needs forcing, and return once it is broken."""
        database.break_image()

    def previous_install(self) -> Sequence[Part]:
        """The parts of the release before this one, as `install` returns them."""
        raise Unsupported(lacks(self, "previous_install"))


def blank_spec(profile: Profile, name: str, namespace: str, replicas: int | None = None) -> Spec:
    """Without a version, and with only the address of its bucket."""
    components = dict(profile.components()) if isinstance(profile, Components) else {}
    size = replicas or profile.replicas
    bucket = Location(server_name(name), namespace) if profile.needs_bucket else None
    return Spec(name=name, namespace=namespace, replicas=size, version="", components=components, bucket=bucket)


def example_spec(profile: Profile, version: str = "") -> Spec:
    version = version or profile.versions[0]
    return replace(blank_spec(profile, "example", "example"), version=version, images=tuple(profile.images(version)))


def objects_of(profile: Profile, spec: Spec) -> list[Obj]:
    made = profile.resource(spec)
    return [made] if isinstance(made, dict) else list(made)


def custom_resource(profile: Profile, spec: Spec) -> Obj:
    return next(obj for obj in objects_of(profile, spec) if Kind.of(obj) == profile.kind)


def names_a_primary(profile: Profile) -> bool:
    return type(profile).primary is not Profile.primary


def promises_to_check(profile: Profile) -> Promises:
    # Every member of etcd takes writes. So may those of a database that names no primary.
    has_one = profile.connection("example").protocol != "etcd" and names_a_primary(profile)
    return replace(profile.promises, single_writer=profile.promises.single_writer and has_one)


def attribute_names(profile: Profile) -> list[str]:
    cls = type(profile)
    declared = {name for base in cls.__mro__ for name in (*vars(base), *getattr(base, "__annotations__", ()))}
    return sorted(name for name in declared if not name.startswith("_") and not callable(getattr(cls, name, None)))


def _names(image: str, version: str) -> bool:
    return bool(re.search(rf"(?<!\d)(?<!\d\.){re.escape(version)}(?!\d)", image.rpartition("/")[2]))


def _release_of(image: str) -> str:
    """Its name and tag, without the registry and the ID that a local image gets in the cluster."""
    return re.sub(r"-[0-9a-f]{12}(?=:)", "", image.rpartition("/")[2])
