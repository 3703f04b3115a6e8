"""The parts of a profile's installation, after the run's options."""

from collections.abc import Mapping, Sequence
from typing import cast

from seatrial.model.errors import Unsupported, UsageError
from seatrial.model.settings import Settings
from seatrial.profile.capabilities import OlderReleases
from seatrial.profile.profile import Profile
from seatrial.profile.support import supports
from seatrial.provision.install.parts import MAIN_PART, Installed, Part, split_assignment, with_source, with_values

PREVIOUS = "previous"
"""In `--seatrial-source`, names the main part of the operator's previous release."""


def parts_of(profile: Profile, settings: Settings, *, release: str = "") -> list[Part]:
    """`release` is `PREVIOUS`, or one of the profile's `older_installs`. By default it is the one under test."""
    parts = {part.name: part for part in profile.install()}
    sources = dict(map(split_assignment, settings.source))
    earlier = sources.pop(PREVIOUS, None)
    values = [split_assignment(option) for option in settings.values]
    is_theirs = sources.get(MAIN_PART) == "installed"
    if is_theirs and earlier:
        raise UsageError(f"--seatrial-source: `installed` leaves the operator alone, so drop {PREVIOUS}={earlier}.")
    if is_theirs and release:
        raise Unsupported("the operator was installed by somebody else, so its version is not ours to change")
    if is_theirs and len(sources) == 1:
        return [Installed(name) for name in parts]
    for name in (*sources, *dict(values), *([MAIN_PART] if earlier else [])):
        if name not in parts:
            raise UsageError(f"{type(profile).__name__} installs no part {name!r}. Its parts: {', '.join(parts)}.")
    if release == PREVIOUS and earlier:
        sources[MAIN_PART] = earlier
    elif release:
        older = {part.name: part for part in _parts_of_release(profile, release)}
        parts |= older
        sources = {name: source for name, source in sources.items() if name not in older}
    for name, source in sources.items():
        parts[name] = with_source(parts[name], source)
    for name, file in values:
        parts[name] = with_values(parts[name], file)
    return list(parts.values())


def older_releases(profile: Profile) -> Mapping[str, Sequence[Part]]:
    return cast(OlderReleases, profile).older_installs() if supports(profile, "older_releases") else {}


def _parts_of_release(profile: Profile, release: str) -> Sequence[Part]:
    if release == PREVIOUS:
        return profile.previous_install()
    if release not in (known := older_releases(profile)):
        raise UsageError(f"{type(profile).__name__}.older_installs() has no {release!r}, only {list(known)}.")
    return known[release]
