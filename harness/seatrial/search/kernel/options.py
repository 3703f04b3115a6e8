"""What the options ask of a search: its seed, and what to replay."""

import datetime
import shlex
from typing import Literal, get_args

from seatrial.model.errors import Unsupported, UsageError
from seatrial.model.settings import Settings

SearchName = Literal["faults", "changes", "settings", "related", "texts"]


def split_replay(option: str) -> tuple[str, str]:
    """The name of the search, and the text that only it can read."""
    search, _, text = option.strip().partition(":")
    if search not in get_args(SearchName) or not text:
        beginnings = " or ".join(f"'{name}:'" for name in get_args(SearchName))
        raise UsageError(f"--seatrial-replay={option}: it must begin with {beginnings}, as printed.")
    return search, text


def replay_for(search: SearchName, settings: Settings) -> str:
    named, text = split_replay(settings.replay) if settings.replay else (search, "")
    if named != search:
        raise Unsupported("--seatrial-replay is for another search")
    return text


def option_to_replay(search: SearchName, text: str) -> str:
    return f"--seatrial-replay {shlex.quote(f'{search}:{text}')}"


def seed_of(settings: Settings) -> str:
    return settings.seed or datetime.datetime.now(datetime.UTC).date().isoformat()
