"""Tells when an operator has acted on a patch of any field. No status says so reliably, so the objects must."""

import json
import time
from collections.abc import Iterator

from seatrial.model import kinds
from seatrial.model.checks import Check
from seatrial.model.marks import HELPER_LABEL
from seatrial.model.objects import Kind, Obj, Ref, dig, labels_of, uid_of, unobserved_generation
from seatrial.model.pods import restarts_of, rollout_gap
from seatrial.observe.wait.conditions import Verdict
from seatrial.profile.readiness import ready
from seatrial.profile.state import State

QUIET_SECONDS = {"observed": 5, "reacted": 10, "silent": 30}
"""How long the members and their workloads must stay as they are, by what the operator has shown of its work."""
_WORKLOADS = (kinds.STATEFUL_SET, kinds.DEPLOYMENT)
_OTHERS = (kinds.CONFIG_MAP, kinds.SERVICE, kinds.CLAIM, kinds.BUDGET)

Contents = dict[Ref, str]


class PendingPatch:
    """Made from the state just before the patch."""

    def __init__(self, state: State, scale: float) -> None:
        self.generation = dig(state.resource, "metadata.generation")
        self._scale, self._subject = scale, Ref(state.profile.kind.name, "", state.spec.name)
        self._running, self._others = _running(state), _contents(state, _OTHERS)
        self._before = self._running | self._others
        self._changed: set[Ref] = set()
        self._is_observed = False
        self._quiet_since = 0.0

    def begin_waiting(self) -> float:
        """Time before this does not count: the operator may have been cut off. Returns the longest quiet time."""
        self._quiet_since = time.monotonic()
        return max(QUIET_SECONDS.values())

    def is_done(self, state: State) -> Verdict:
        running = _running(state)
        now = running | _contents(state, _OTHERS)
        changed = {ref for ref in now.keys() | self._before.keys() if now.get(ref) != self._before.get(ref)}
        rolling = next(self._rolling(state, changed), "")
        verdict = Verdict(False, rolling) if rolling else ready(state)
        # Some operators rewrite a ConfigMap in every pass, so only its first change counts as movement.
        if not verdict or running != self._running or changed - self._changed:
            self._quiet_since = time.monotonic()
        self._running, self._changed, self._is_observed = running, self._changed | changed, _is_observed(state.resource)
        quiet = QUIET_SECONDS["observed" if self._is_observed else "reacted" if self._changed else "silent"]
        if verdict and time.monotonic() < self._quiet_since + quiet * self._scale:
            return Verdict(False, "it is ready, and may yet begin to restart its members")
        return verdict

    def outcome(self, *, is_alone: bool) -> Check:
        if self._changed and not is_alone:
            why = "objects changed and came to rest, but a fault, a scale or an upgrade may have caused that"
            return Check("not checked", f"whether the patch of {self._subject} took effect: {why}")
        if self._changed:
            names = ", ".join(sorted(map(str, self._changed)))
            return Check("passed", f"after the patch of {self._subject}, these changed and came to rest: {names}")
        seen = "the operator has seen it, but" if self._is_observed else "its status does not tell, and"
        return Check("not checked", f"whether the patch of {self._subject} took effect: {seen} no object changed")

    def _rolling(self, state: State, changed: set[Ref]) -> Iterator[str]:
        members = {owner["uid"] for m in state.members for owner in dig(m.pod, "metadata.ownerReferences", [])}
        for workload in (obj for kind in _WORKLOADS for obj in state.list(kind) if Ref.of(obj) in changed):
            if uid_of(workload) not in members:
                gap = rollout_gap(workload)
            else:  # with the strategy OnDelete, its status can count pods that have gone
                newest = dig(workload, "status.updateRevision")
                old = [m.name for m in state.members if _is_outdated(m.pod, workload, newest)]
                gap = unobserved_generation(workload) or (f"{', '.join(old)} still on its old template" if old else "")
            if gap:
                yield f"{Ref.of(workload)} has changed: {gap}"


def _is_outdated(pod: Obj, stateful_set: Obj, newest: str) -> bool:
    is_its = any(owner["uid"] == uid_of(stateful_set) for owner in dig(pod, "metadata.ownerReferences", []))
    return is_its and labels_of(pod).get("controller-revision-hash") != newest


def _is_observed(resource: Obj) -> bool:
    reports = [resource.get("status"), *dig(resource, "status.conditions", [])]
    return any(dig(report, "observedGeneration") == dig(resource, "metadata.generation") for report in reports)


def _running(state: State) -> Contents:
    lives = {Ref.of(m.pod): json.dumps([uid_of(m.pod), restarts_of(m.pod), m.pod["spec"]]) for m in state.members}
    return lives | _contents(state, _WORKLOADS)


def _contents(state: State, of_kinds: tuple[Kind, ...]) -> Contents:
    objects = (obj for kind in of_kinds for obj in state.list(kind) if HELPER_LABEL not in labels_of(obj))
    return {Ref.of(obj): json.dumps([obj.get("spec"), obj.get("data")], sort_keys=True) for obj in objects}
