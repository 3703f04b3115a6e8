"""The parts of a profile's installation, after the run's options."""

from seatrial.model.errors import Unsupported, UsageError
from seatrial.model.settings import Settings
from seatrial.profile.profile import Profile
from seatrial.provision.install.parts import MAIN_PART, Installed, Part, split_assignment, with_source, with_values

PREVIOUS = "previous"
"""In `--seatrial-source`, names the main part of the operator's previous release."""


def parts_of(profile: Profile, settings: Settings, *, previous: bool = False) -> list[Part]:
    parts = {part.name: part for part in profile.install()}
    sources = dict(map(split_assignment, settings.source))
    earlier = sources.pop(PREVIOUS, None)
    values = [split_assignment(option) for option in settings.values]
    if sources.get(MAIN_PART) == "installed" and len(sources) == 1 and not previous:
        return [Installed(name) for name in parts]
    for name in (*sources, *dict(values)):
        if name not in parts:
            raise UsageError(f"{type(profile).__name__} installs no part {name!r}. Its parts: {', '.join(parts)}.")
    if previous and earlier:
        sources[MAIN_PART] = earlier
    elif previous:
        if sources.get(MAIN_PART) == "installed":
            raise Unsupported("the operator was installed by somebody else, so its version is not ours to change")
        older = {part.name: part for part in profile.previous_install()}
        parts |= older
        sources = {name: source for name, source in sources.items() if name not in older}
    for name, source in sources.items():
        parts[name] = with_source(parts[name], source)
    for name, file in values:
        parts[name] = with_values(parts[name], file)
    return list(parts.values())
