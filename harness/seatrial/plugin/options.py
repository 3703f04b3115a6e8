"""Reads the settings from pytest's command line and ini file."""

from pathlib import Path

import pytest

from seatrial.host.options import parse_settings
from seatrial.model.settings import Settings

_NOT_PATHS = ("kind", "gke", "existing", "installed")


def settings_of(config: pytest.Config) -> Settings:
    """The command line wins. A path is relative to where it was written: the shell's folder, or the ini file's."""
    given = {}
    for name, option in Settings.__dataclass_fields__.items():
        value, base = config.getoption(f"seatrial_{name}"), config.invocation_params.dir
        if value is None:
            value, base = config.getini(f"seatrial_{name}"), config.inipath.parent if config.inipath else base
        if option.metadata["path"] and (value := value or getattr(Settings, name)):
            value = _anchored(value, base) if isinstance(value, str) else [_anchored_part(item, base) for item in value]
        given[name] = value
    return parse_settings(given)


def _anchored(value: str, base: Path) -> str:
    return value if value in _NOT_PATHS or "://" in value else str(base / Path(value).expanduser())


def _anchored_part(option: str, base: Path) -> str:
    part, sign, value = option.partition("=")
    return f"{part}={_anchored(value, base)}" if sign and "/" not in part else _anchored(option, base)
