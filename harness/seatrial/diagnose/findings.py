"""What a diagnosis rule reports."""

import enum
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from seatrial.model.objects import Ref
from seatrial.model.snapshot import Snapshot


class Depth(enum.IntEnum):
    """How close a finding is to the root. Lower ones are listed first."""

    ROOT = 0
    """Explains other findings: a dead API server, node or scheduler, or a rollout that will not move."""
    CAUSE = 1
    """Names the mistake itself."""
    LIKELY = 2
    """Often the cause, but can also follow from another finding."""
    SYMPTOM = 3
    """Something is wrong here, and the reason is not known."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A likely cause: the `object` to blame, a `summary` of one sentence, lines of `evidence`, and what to try."""

    cause: str
    """A stable id, such as `container.oom`."""
    object: Ref
    summary: str
    evidence: tuple[str, ...] = ()
    advice: str = ""
    depth: Depth = Depth.CAUSE
    via: tuple[Ref, ...] = ()
    """The objects that lead to `object` by reference and not by ownership, such as a pod and its claim."""
    chain: tuple[Ref, ...] = ()
    """From the awaited object, or the topmost owner, down to `object`. The diagnosis fills it in."""
    grace: float | None = None
    """Seconds after which a wait may give up on this. None: it may yet heal, so never."""
    infrastructure: bool = False
    """The machine or the network is to blame, not the operator."""


Rule = Callable[[Snapshot], Iterable[Finding]]
