"""Containers that start and do not stay up."""

import re
from collections import Counter

from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.logs import ERROR, Entry
from seatrial.diagnose.passages import last_words, passages, read_log
from seatrial.diagnose.rules.patterns import Pattern, first_match
from seatrial.diagnose.rules.readiness import probe_evidence
from seatrial.diagnose.rules.starting import events_of, title_of
from seatrial.model.objects import Obj, Ref, dig, name_of, namespace_of, owner_refs, parse_time
from seatrial.model.pods import is_finished, is_ready, restarts_of
from seatrial.model.snapshot import LogLine, LogSource, Snapshot, per_snapshot

# Databases crash and refuse connections while their peers start, and operators exit when the API server is away.
_MAY_PASS = re.compile(
    r"refused|reset by|timed? ?out|deadline|unreachable|no route|not (yet )?(ready|available|reachable)|unavailable|"
    r"waiting|starting up|retry|try again|\byet\b|no such host|resolve|lookup|leader|lease|quorum|peer|"
    r"(?<!_)connect|\bjoin|\block",
    re.I,
)
_WILL_NOT_PASS = re.compile(
    r"(?i)unknown (option|variable|flag|field|command|parameter|argument)|unrecognized|invalid|pars(e|ing)|syntax|"
    r"not (defined|supported|specified|empty)|incompatible|unsupported|is (registered|required)|must be|corrupt"
)
NO_SPACE = re.compile(r"(?i)no space left|disk (is )?full|disk quota")
_SPECIFIC = (
    Pattern(NO_SPACE.pattern, "storage.full", advice="grow the volume, or free space on it"),
    Pattern(r"(?i)exec format error", "image.wrong-platform", advice="build the image for the nodes' architecture"),
    Pattern(
        r"(?i)permission denied|not permitted|wrong ownership|read-only file|as root",
        "container.permission",
        advice="compare runAsUser, fsGroup and readOnlyRootFilesystem with what the image expects",
    ),
    Pattern(r": (command )?not found", "container.command", advice="check the command against what the image holds"),
    Pattern("", "container.crash"),
)
_LOST_THE_API = re.compile(
    r"leader ?election lost|lost (the )?leader|failed to renew lease|:6?443\b.*(refused|timeout)", re.I
)
_LONGEST_FLAP = 120
_THROTTLED_FOR = 600


def keeps_dying(snapshot: Snapshot, pod: Obj, container: Obj, status: Obj, *, runs_once: bool) -> Finding | None:
    ended = dig(status, "state.terminated") or dig(status, "lastState.terminated")
    if (
        not ended
        or (runs_once and ended.get("exitCode") == 0)
        or ended.get("reason") in ("Unknown", "ContainerStatusUnknown")
    ):
        return None  # done, or gone down with its node
    restarts, running = status.get("restartCount", 0), dig(status, "state.running")
    if running and not _is_between_deaths(snapshot, status, ended):
        return None
    who = title_of(pod, container)
    # What counts is deaths: the restart that is running now may be the one that works.
    deaths = restarts + (not running)
    if ended.get("reason") == "OOMKilled":
        return _out_of_memory(snapshot, pod, container, who, deaths, ended)
    if probe := _killing_probe(snapshot, pod, container, ended):
        return _killed_by_probe(snapshot, pod, container, who, deaths, probe, ended)
    if running and status.get("ready") and restarts < 3:
        return None
    if hooks := events_of(snapshot, pod, container, "FailedPostStartHook"):
        summary = f"{who} is killed because its postStart hook fails"
        return Finding(
            cause="container.hook", object=Ref.of(pod), summary=summary, evidence=(hooks[0].message,), grace=45
        )
    return _crash(snapshot, pod, container, who, 0 if running else deaths, ended)


def _lasted(run: Obj) -> float:
    return (parse_time(run.get("finishedAt")) or 0) - (parse_time(run.get("startedAt")) or 0)


def _is_loop(deaths: int, needed: int, ended: Obj) -> bool:
    """The count covers the pod's whole life, so on a kept cluster it holds the deaths of every earlier fault."""
    return deaths >= needed and _lasted(ended) <= _LONGEST_FLAP


def _is_between_deaths(snapshot: Snapshot, status: Obj, ended: Obj) -> bool:
    """Running, but not yet for longer than the run that died."""
    lasted = _lasted(ended)
    uptime = snapshot.since(dig(status, "state.running.startedAt"))
    # One that dies at once is seldom caught running, so with no sure time it has more likely recovered.
    could_be_caught = snapshot.now_is_exact or lasted >= 5 or not status.get("ready")
    return (
        status.get("restartCount", 0) >= 2 and lasted <= _LONGEST_FLAP and uptime < 1.5 * lasted + 5 and could_be_caught
    )


def _last_log(snapshot: Snapshot, pod: Obj, container: Obj, ended: Obj) -> list[Entry]:
    """A log that was fetched after the pod may hold only a later run."""
    message = [LogLine(None, text) for text in str(ended.get("message") or "").splitlines()]
    own = read_log(snapshot, pod, container["name"], ended) or passages(message, snapshot.now)
    later = ended if snapshot.operator_namespace else {"startedAt": ended.get("startedAt")}
    return own or read_log(snapshot, pod, container["name"], later)


def _may_pass(log: list[Entry]) -> bool:
    """The very last error counts too, though it may be too routine to quote."""
    errors = [entry for entry in log[-25:] if entry.level >= ERROR]
    return any(_MAY_PASS.search(f"{entry.message} {entry.rest}") for entry in [*last_words(log), *errors[-2:]])


def _quoted(words: list[Entry]) -> tuple[str, ...]:
    return tuple(f'{"and" if place else "last words"}: "{entry.message}"' for place, entry in enumerate(words))


def _out_of_memory(snapshot: Snapshot, pod: Obj, container: Obj, who: str, deaths: int, ended: Obj) -> Finding:
    words = last_words(_last_log(snapshot, pod, container, ended))
    limit = dig(container, "resources.limits.memory")
    origin, advice = "", "raise resources.limits.memory"
    notes = dig(pod, "metadata.annotations", {}).get("kubernetes.io/limit-ranger", "")
    if re.search(rf"memory limit for (init )?container {re.escape(container['name'])}\b", notes):
        ranges = ", ".join(str(Ref.of(it)) for it in snapshot.all("LimitRange", namespace_of(pod)))
        origin = f"the pod set no limit: it is the default of {ranges or 'a LimitRange in the namespace'}"
        advice = "set resources.limits.memory on the container, or raise the LimitRange's default"
    elif owners := owner_refs(pod):
        origin = f"the limit comes from the pod template of {owners[0]}"
    how = f"at its memory limit, {limit}" if limit else "because its node ran out of memory"
    is_shown = "resources" in container or container.get("image")  # a row of a table shows neither
    how = how if is_shown else "for lack of memory"
    return Finding(
        cause="container.oom",
        object=Ref.of(pod),
        summary=f"{who} is killed {how} (OOMKilled, {_times(pod, deaths, ended)})",
        evidence=(origin if limit else "", *_quoted(words[:1])),
        advice=advice if limit or not is_shown else "set resources.requests.memory, or give the node more",
        grace=10 if _is_loop(deaths, 3, ended) or is_finished(pod) else None,
    )


def _killing_probe(snapshot: Snapshot, pod: Obj, container: Obj, ended: Obj) -> str:
    began = parse_time(ended.get("startedAt")) or 0
    for event in snapshot.events_about(pod, "Killing"):
        found = re.match(rf"Container {re.escape(container['name'])} failed (liveness|startup) probe", event.message)
        # The kubelet throttles its events, so the latest kill may have none.
        is_throttled = event.repeats > 2 and began - event.last < _THROTTLED_FOR
        if found and (event.last >= began or (is_throttled and ended.get("exitCode") in (0, 137, 143))):
            return found[1]
    if not snapshot.events_about(pod) and ended.get("exitCode") in (137, 143):
        for name in ("startup", "liveness"):
            allowed = _patience(container.get(f"{name}Probe"))
            longest = allowed + dig(pod, "spec.terminationGracePeriodSeconds", 30) + 12
            if allowed and allowed / 2 <= _lasted(ended) <= longest:
                return name
    return ""


def _patience(probe: Obj | None) -> int:
    if not probe:
        return 0
    return int(probe.get("initialDelaySeconds", 0) + probe.get("periodSeconds", 10) * probe.get("failureThreshold", 3))


def _killed_by_probe(
    snapshot: Snapshot, pod: Obj, container: Obj, who: str, deaths: int, probe: str, ended: Obj
) -> Finding:
    settings, log = container.get(f"{probe}Probe"), _last_log(snapshot, pod, container, ended)
    failures, mismatch = probe_evidence(snapshot, pod, container, probe)
    allows = f", which allows about {_patience(settings)} s" if settings else ""
    return Finding(
        cause=f"container.{probe}-probe",
        object=Ref.of(pod),
        summary=f"{who} is killed by its {probe} probe{allows} ({_times(pod, deaths, ended)})",
        evidence=(*failures[:1], mismatch, *_quoted(last_words(log)[:1])),
        advice="give it longer with a startupProbe, or correct what the probe asks",
        grace=15 if _is_loop(deaths, 6 if _may_pass(log) else 3, ended) else None,
    )


def _crash(snapshot: Snapshot, pod: Obj, container: Obj, who: str, deaths: int, ended: Obj) -> Finding:
    log = _last_log(snapshot, pod, container, ended)
    words, code = last_words(log), ended.get("exitCode")
    row = first_match(_SPECIFIC, text := " ".join(entry.message for entry in words[:2]))
    advice = "keep the process in the foreground: a pod that restarts always must not exit" if code == 0 else row.advice
    may_pass = _may_pass(log)
    is_certain = not may_pass and (row != _SPECIFIC[-1] or _WILL_NOT_PASS.search(text) or code in (126, 127))
    needed = 3 if is_certain else 6 if may_pass or _others_are_starting(snapshot, pod) else 4
    how = "keeps crashing" if code is None else f"exits with code {code}"
    has_log = (
        snapshot.operator_namespace or LogSource(namespace_of(pod), name_of(pod), container["name"]) in snapshot.logs
    )
    is_final = is_finished(pod) and not dig(pod, "metadata.ownerReferences")
    tries = max(deaths, _failed_pods(snapshot)[tuple(owner_refs(pod))] * is_finished(pod))  # a Job retries in new pods
    is_loop = _is_loop(tries, needed, ended) and not any(_LOST_THE_API.search(e.message + e.rest) for e in log[-25:])
    return Finding(
        cause=row.cause,
        object=Ref.of(pod),
        summary=f"{who} {how}" + (f" ({_times(pod, deaths, ended)})" if deaths > 1 else ""),
        evidence=_quoted(words)
        or ("it logged nothing that is still available" if has_log else "its log is not in the input",),
        advice=advice,
        depth=Depth.LIKELY if may_pass or not words else Depth.CAUSE,
        grace=10 if is_loop or is_final else None,
    )


@per_snapshot
def _failed_pods(snapshot: Snapshot) -> Counter[tuple[Ref, ...]]:
    owners = (tuple(owner_refs(pod)) for pod in snapshot.all("Pod") if dig(pod, "status.phase") == "Failed")
    return Counter(each for each in owners if each and each[0].kind == "Job")


def _others_are_starting(snapshot: Snapshot, pod: Obj) -> bool:
    return any(other is not pod for other in _starting_pods(snapshot, namespace_of(pod)))


@per_snapshot
def _starting_pods(snapshot: Snapshot, namespace: str) -> list[Obj]:
    return [
        pod for pod in snapshot.all("Pod", namespace) if not (is_ready(pod) or is_finished(pod) or restarts_of(pod))
    ]


def _times(pod: Obj, deaths: int, ended: Obj) -> str:
    """Only the last exit's reason is known. The others share it if the pod has had no time to do anything but die."""
    if deaths <= 1:
        return "once"
    pauses = sum(min(10 * 2**number, 300) for number in range(min(deaths, 6))) + 300 * max(deaths - 6, 0)
    life = _lasted({"startedAt": dig(pod, "status.startTime"), "finishedAt": ended.get("finishedAt")})
    is_one_series = not dig(pod, "status.startTime") or life <= pauses + deaths * (_lasted(ended) + 15) + 120
    return f"{deaths} times" if is_one_series else f"the last of {deaths} exits in the pod's life"
