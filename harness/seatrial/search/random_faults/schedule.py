"""Draws a schedule from a seed, and writes it as words, as an option and back."""

import difflib
import itertools
import random
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from seatrial.faults.draws import Area
from seatrial.model.errors import UsageError
from seatrial.search.random_faults.moves import MOVES, Injection, Move

ROUNDS = 8
"""On one database. A longer life would make a replay slow, and the kubelet's restart back-off long."""
_STEPS = (1, 2, 2, 3, 3, 3, 4)
_PAUSES = (0, 0, 3, 10)
_HOLDS = (5, 15, 30, 30, 60)
_LONGEST_WAIT = 600


class Step(NamedTuple):
    round: int
    """Faults are held to the end of their round. Then all is healed and checked."""
    move: Move
    seconds: int
    """To wait after it."""


Schedule = Sequence[Step]


def rounds_of(schedule: Schedule) -> list[list[Step]]:
    return [list(steps) for _, steps in itertools.groupby(schedule, lambda step: step.round)]


def draw(seed: str, moves: Sequence[Move], most_harmed: int) -> list[Step]:
    chance = random.Random(seed)
    schedule: list[Step] = []
    for number in range(ROUNDS):
        unused = [move for move in moves if not move.once or all(step.move is not move for step in schedule)]
        drawn: list[Move] = []
        for _ in range(chance.choice(_STEPS)):
            if fitting := [move for move in unused if may_follow(drawn, move, most_harmed)]:
                drawn += chance.choices(fitting, [move.weight for move in fitting])
        hold = chance.choice(_HOLDS) if any(isinstance(move, Injection) for move in drawn) else 0
        waits = [*(chance.choice(_PAUSES) for _ in drawn[1:]), int(min(hold, drawn[-1].longest))]
        schedule += [Step(number, move, seconds) for move, seconds in zip(drawn, waits, strict=True)]
    return schedule


def may_follow(earlier: Sequence[Move], move: Move, most_harmed: int) -> bool:
    upset, harmed = Area.NOTHING, move.harms
    for past in earlier:
        upset, harmed = upset | past.upsets, harmed | past.harms
    return move not in earlier and not upset & (move.relies_on | Area.API) and len(harmed) <= most_harmed


def keeping(schedule: Schedule, places: Iterable[int]) -> list[Step]:
    """Only these steps. The wait of one that goes is added to the step before it, so faults are held as long."""
    kept: list[Step] = []
    wanted = set(places)
    for place, step in enumerate(schedule):
        if place in wanted:
            kept.append(step)
        elif kept and kept[-1].round == step.round:
            kept[-1] = kept[-1]._replace(seconds=kept[-1].seconds + step.seconds)
    return kept


def in_words(steps: Sequence[Step]) -> str:
    """Of one round."""
    return ", ".join(step.move.words + (f", wait {step.seconds} s" if step.seconds else "") for step in steps)


def as_text(schedule: Schedule) -> str:
    """Such as `kill-replica+3,partition-primary+30/scale`."""
    return "/".join(
        ",".join(step.move.name + (f"+{step.seconds}" if step.seconds else "") for step in steps)
        for steps in rounds_of(schedule)
    )


def from_text(text: str) -> list[Step]:
    by_name = {move.name: move for move in MOVES}
    schedule: list[Step] = []
    for number, steps in enumerate(text.split("/")):
        for word in map(str.strip, steps.split(",")):
            name, plus, seconds = word.partition("+")
            if name not in by_name:
                nearest = " or ".join(difflib.get_close_matches(name, by_name, n=2, cutoff=0))
                raise UsageError(f"--seatrial-replay: there is no step {name!r}. Did you mean {nearest}?")
            move = by_name[name]
            longest = min(move.longest, _LONGEST_WAIT)
            if plus and not (re.fullmatch("[0-9]{1,3}", seconds) and int(seconds) <= longest):
                raise UsageError(f"--seatrial-replay: in {word!r}, write whole seconds after the +, up to {longest:g}.")
            if not may_follow([step.move for step in schedule if step.round == number], move, len(Area)):
                raise UsageError(f"--seatrial-replay: {name} cannot follow the steps before it in the round {steps!r}.")
            schedule.append(Step(number, move, int(seconds or 0)))
    return schedule
