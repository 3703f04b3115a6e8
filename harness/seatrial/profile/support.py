"""Whether a profile has a capability, and those capabilities that follow from `Profile`'s own members."""

from dataclasses import replace

from seatrial.model.errors import Unsupported, UsageError
from seatrial.model.images import MISSING_IMAGES
from seatrial.observe.wait.conditions import Verdict
from seatrial.profile.declarations import CAPABILITIES, Declaration, unless_written
from seatrial.profile.profile import Profile, custom_resource, example_spec
from seatrial.profile.state import Spec


def supports(profile: Profile, capability: str) -> Verdict:
    """Whether a profile can do something, and if not, why. The names are those of the marker `seatrial_needs`.

    Example::

        if supports(db.profile, "scaling"):
            db.scale(5)

    Raises:
        UsageError: there is no such capability.
    """
    if capability not in CAPABILITIES:
        raise UsageError(f"There is no capability {capability!r}. There are: {', '.join(sorted(CAPABILITIES))}.")
    obstacle = CAPABILITIES[capability].obstacle(profile)
    return Verdict(not obstacle, obstacle)


def require(profile: Profile, capability: str) -> None:
    if not (verdict := supports(profile, capability)):
        raise Unsupported(verdict.seen)


def can_change(profile: Profile, old: Spec, new: Spec) -> bool:
    is_allowed = new.replicas == old.replicas or profile.scalable
    return is_allowed and custom_resource(profile, new) != custom_resource(profile, old)


def broken(spec: Spec) -> Spec:
    version = f"{spec.version}-broken"
    images = tuple(f"{MISSING_IMAGES}missing-{number}:{version}" for number in range(len(spec.images)))
    return replace(spec, version=version, images=images, broken=True)


def _no_primary(profile: Profile) -> str:
    return "" if profile.member_count(example_spec(profile)) == 1 else unless_written(profile, Profile, "primary")


def _no_replica(profile: Profile) -> str:
    alone = profile.member_count(example_spec(profile)) == 1
    return "a database of one member has no replica" if alone else _no_primary(profile)


def _no_upgrade(profile: Profile) -> str:
    if len(profile.versions) < 2:
        return f"the profile {type(profile).__name__} names only one version"
    return _no_change(profile, "version", example_spec(profile, profile.versions[1]))


def _no_scaling(profile: Profile) -> str:
    old = example_spec(profile)
    return _no_change(profile, "replicas", replace(old, replicas=old.replicas + profile.scale_by))


def _no_change(profile: Profile, aspect: str, new: Spec) -> str:
    try:
        able = can_change(profile, example_spec(profile), new)
    except Unsupported as refusal:
        return str(refusal)
    return "" if able else f"the profile {type(profile).__name__} cannot change the {aspect} of a database"


def _no_force(profile: Profile) -> str:
    return unless_written(profile, Profile, "force")


def _no_rollback(profile: Profile) -> str:
    forcing = _no_force(profile) if profile.promises.rollback_needs_force else ""
    return forcing or _no_change(profile, "version", broken(example_spec(profile)))


CAPABILITIES.update(
    primary=Declaration(_no_primary),
    replica=Declaration(_no_replica),
    upgrade=Declaration(_no_upgrade),
    scaling=Declaration(_no_scaling),
    change=Declaration(lambda profile: _no_scaling(profile) and _no_upgrade(profile)),
    force=Declaration(_no_force),
    rollback=Declaration(_no_rollback),
    operator_upgrade=Declaration(lambda profile: unless_written(profile, Profile, "previous_install")),
)
