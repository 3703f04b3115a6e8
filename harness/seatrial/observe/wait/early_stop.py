"""Decides that a wait is hopeless. A false stop is worse than a slow one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from seatrial.diagnose.findings import Finding
from seatrial.model.objects import Obj, Ref, dig, owner_refs, parse_time, uid_of
from seatrial.model.pods import is_finished, is_ready, node_of, statuses_of
from seatrial.model.snapshot import Snapshot

_KILLS = ("container.oom", "container.liveness-probe", "container.startup-probe")
_SEEN_THROUGH_A_FAULT = "profile.primary"
_DOUBTFUL = 60
"""A grace this long stands for a doubt, so only the time counts during which the finding has had it."""


class EarlyStop:
    def __init__(self, scale: float) -> None:
        self._scale = scale
        self._first_seen: dict[tuple[str, Ref, bool], float] = {}
        self._deaths: dict[tuple[str, Ref], set[str]] = defaultdict(set)
        self._milestones: set[tuple[str, str]] = set()
        self._progressed: dict[Ref, float] = {}

    def hopeless(self, snapshot: Snapshot, findings: Sequence[Finding], last_healed: float = 0) -> Finding | None:
        """Call this repeatedly. Returns a finding that has outlasted its grace while nothing else moved."""
        now = snapshot.now
        for ref, milestone in _milestones(snapshot):
            if milestone not in self._milestones:
                self._milestones.add(milestone)
                self._progressed[ref] = now
        if snapshot.api_error:  # the view is old
            findings = ()
        elif snapshot.faults:  # the test broke it on purpose
            findings = [finding for finding in findings if finding.cause == _SEEN_THROUGH_A_FAULT]
        self._first_seen = {key: self._first_seen.get(key, now) for key in map(_key, findings)}
        troubled = {ref for finding in findings for ref in (finding.object, *finding.via)}
        last_progress = max((moment for ref, moment in self._progressed.items() if ref not in troubled), default=0.0)
        for finding in findings:
            held = now - max(self._first_seen[_key(finding)], last_progress)
            if (
                self._has_recurred(snapshot, finding)
                and not _awaits_a_fair_try(snapshot.get(finding.object), last_healed)
                and finding.grace is not None
                and held >= finding.grace * self._scale
            ):
                return finding
        return None

    def _has_recurred(self, snapshot: Snapshot, finding: Finding) -> bool:
        """A restart count covers the pod's whole life, earlier faults included. So this wait must see two kills."""
        pod = snapshot.get(finding.object)
        if finding.cause not in _KILLS or not pod or is_finished(pod):
            return True
        runs = (dig(status, f"{state}.terminated") for status in statuses_of(pod) for state in ("state", "lastState"))
        deaths = self._deaths[finding.cause, finding.object]
        latest = max((str(run.get("finishedAt")) for run in runs if run), default="")
        deaths.add(latest)
        return len(deaths) > 1 or not latest  # a limit can be too low for anything to start


def _awaits_a_fair_try(pod: Obj | None, last_healed: float) -> bool:
    """A container has crashed, and not been started since the last fault ended. That can take five minutes."""
    if not pod or (is_finished(pod) and not any(owner.kind == "Job" for owner in owner_refs(pod))):
        return False
    for status in statuses_of(pod):
        backs_off = dig(status, "state.waiting.reason") == "CrashLoopBackOff"
        run = dig(status, "lastState.terminated" if backs_off else "state.terminated", {})
        if run.get("exitCode") and (parse_time(run.get("startedAt")) or last_healed) < last_healed:
            return True
    return False


def _key(finding: Finding) -> tuple[str, Ref, bool]:
    return finding.cause, finding.object, (finding.grace or 0) >= _DOUBTFUL


def _milestones(snapshot: Snapshot) -> Iterator[tuple[Ref, tuple[str, str]]]:
    """Things that happen once to an object, so that a crash loop's coming and going is no progress."""
    for pod in snapshot.all("Pod"):
        reached = {"created": True, "scheduled": node_of(pod), "ready": is_ready(pod)}
        reached["succeeded"] = dig(pod, "status.phase") == "Succeeded"
        reached |= {f"started {s['name']} {s.get('image')}": s.get("containerID") for s in statuses_of(pod)}
        yield from ((Ref.of(pod), (uid_of(pod), name)) for name, done in reached.items() if done)
    for claim in snapshot.all("PersistentVolumeClaim"):
        yield Ref.of(claim), (uid_of(claim), dig(claim, "status.phase", ""))
