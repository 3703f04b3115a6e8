"""What a profile may leave out, and which scenarios it can then do."""

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from seatrial.host.declared import takes
from seatrial.model.errors import Unsupported, UsageError
from seatrial.model.images import MISSING_IMAGES
from seatrial.observe.wait.conditions import Verdict
from seatrial.profile.capabilities import NAMED
from seatrial.profile.state import Spec, State
from seatrial.provision.install.parts import Part

if TYPE_CHECKING:
    from seatrial.handles.database import Database
    from seatrial.profile.profile import Profile


class Roles:
    """One member takes the writes."""

    def primary(self, state: State) -> str | None:
        """The name of the pod that takes writes, or None while there is none: `state.field("status.primary")`."""
        raise Unsupported(_lacks(self, "primary"))


class Forcing:
    """A broken database can be made to upgrade."""

    def force(self, database: "Database") -> None:
        """Make the operator upgrade a broken database to `database.spec`: `database.annotate(FORCE, "true")`."""
        raise Unsupported(_lacks(self, "force"))

    def after_force(self, database: "Database") -> None:
        """Undo the forcing, once the upgrade is over: `database.annotate(FORCE, None)`."""

    def sabotage(self, database: "Database") -> None:
        """Break the database so that an upgrade needs forcing, and return once it is broken."""
        database.break_image()


class OperatorUpgrades:
    """The operator has an earlier release."""

    _has_previous_source = False
    """An option names it."""

    def previous_install(self) -> Sequence[Part]:
        """The parts of the release before this one, as `install` returns them."""
        raise Unsupported(_lacks(self, "previous_install"))


def supports(profile: "Profile", capability: str) -> Verdict:
    """Whether a profile can do something, and if not, why. The names are those of the marker `seatrial_needs`.

    Example::

        if supports(db.profile, "scaling"):
            db.scale(5)

    Raises:
        UsageError: there is no such capability.
    """
    if capability not in _OBSTACLES:
        raise UsageError(f"There is no capability {capability!r}. There are: {', '.join(_OBSTACLES)}.")
    obstacle = _OBSTACLES[capability](profile)
    return Verdict(not obstacle, obstacle)


def require(profile: "Profile", capability: str) -> None:
    if not (verdict := supports(profile, capability)):
        raise Unsupported(verdict.seen)


def can_change(profile: "Profile", old: Spec, new: Spec) -> bool:
    differs = profile._custom_resource(new) != profile._custom_resource(old)
    return differs and (new.replicas == old.replicas or profile.scalable)


def broken(spec: Spec) -> Spec:
    version = f"{spec.version}-broken"
    images = tuple(f"{MISSING_IMAGES}missing-{number}:{version}" for number in range(len(spec.images)))
    return replace(spec, version=version, images=images, broken=True)


def wrong_signatures(profile: "Profile", base: type) -> Iterator[tuple[str, str]]:
    """The methods of this base class that seatrial could not call, each with a sentence on how to declare it."""
    for name, declared in inspect.getmembers(base, inspect.isfunction):
        parameters, method = list(inspect.signature(declared).parameters), getattr(profile, name)
        never_runs = inspect.isgeneratorfunction(method) and inspect.signature(declared).return_annotation is None
        if not name.startswith("_") and (never_runs or not takes(method, len(parameters) - 1)):
            yield name, f"{type(profile).__name__}.{name} cannot be called. Write def {name}({', '.join(parameters)})"


def _lacks(profile: object, method: str) -> str:
    return f"the profile {type(profile).__name__} has no {method}()"


def _unless_written(profile: "Profile", capability: type, method: str) -> str:
    return _lacks(profile, method) if getattr(type(profile), method) is getattr(capability, method) else ""


def _no_primary(profile: "Profile") -> str:
    return "" if profile.member_count(profile._example()) == 1 else _unless_written(profile, Roles, "primary")


def _no_replica(profile: "Profile") -> str:
    alone = profile.member_count(profile._example()) == 1
    return "a database of one member has no replica" if alone else _no_primary(profile)


def _no_upgrade(profile: "Profile") -> str:
    if len(profile.versions) < 2:
        return f"the profile {type(profile).__name__} names only one version"
    return _no_other_version(profile, profile._example(profile.versions[1]))


def _no_other_version(profile: "Profile", new: Spec) -> str:
    able = can_change(profile, profile._example(), new)
    return "" if able else f"the profile {type(profile).__name__} cannot change the version of a database"


def _no_scaling(profile: "Profile") -> str:
    old = profile._example()
    able = profile.scalable and can_change(profile, old, replace(old, replicas=old.replicas + profile.scale_by))
    return "" if able else f"the profile {type(profile).__name__} cannot change the replicas of a database"


def _no_force(profile: "Profile") -> str:
    return _unless_written(profile, Forcing, "force")


def _no_rollback(profile: "Profile") -> str:
    forcing = _no_force(profile) if profile.promises.rollback_needs_force else ""
    return forcing or _no_other_version(profile, broken(profile._example()))


def _no_operator_upgrade(profile: "Profile") -> str:
    return "" if profile._has_previous_source else _unless_written(profile, OperatorUpgrades, "previous_install")


def _unless_named(capability: type, required: Sequence[str], profile: "Profile") -> str:
    """A method of the right name is not enough: an older profile may have one that means something else."""
    if not isinstance(profile, capability):
        return f"the profile {type(profile).__name__} does not extend {capability.__name__}"
    obstacles = [_unless_written(profile, capability, name) for name in sorted(required)]
    return next(filter(None, [*obstacles, *dict(wrong_signatures(profile, capability)).values()]), "")


_OBSTACLES: dict[str, Callable[["Profile"], str]] = {
    "primary": _no_primary,
    "replica": _no_replica,
    "upgrade": _no_upgrade,
    "scaling": _no_scaling,
    "change": lambda profile: _no_scaling(profile) and _no_upgrade(profile),
    "force": _no_force,
    "rollback": _no_rollback,
    "operator_upgrade": _no_operator_upgrade,
    **{name: functools.partial(_unless_named, *needs) for name, needs in NAMED.items()},
}
