"""Containers that run, and never finish or never become ready."""

import re
from collections.abc import Sequence

from seatrial.diagnose.clues import grievances
from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.logs import INFO, Entry, fold
from seatrial.diagnose.passages import SERVES, last_words, read_log
from seatrial.diagnose.rules.starting import events_of, title_of
from seatrial.model.objects import Obj, Ref, dig, parse_time
from seatrial.model.pods import command_of, readiness_changed_at
from seatrial.model.snapshot import Snapshot

_ASKS_WRONGLY = re.compile(
    r"statuscode: 40[0145]|executable file not found|command not found|HTTP response to HTTPS client|"
    r"malformed HTTP|does not implement the grpc health"
)
_SILENCE = 30


def never_finishes(snapshot: Snapshot, pod: Obj, container: Obj, status: Obj) -> Finding | None:
    """An init container that waits. It may be right to, so this never ends a wait."""
    running = dig(status, "state.running")
    if not running or not snapshot.has_lasted(running.get("startedAt"), 20):
        return None
    parsed = read_log(snapshot, pod, container["name"], running)
    repeated = [template for template in fold(parsed, INFO)[:2] if template.count > 1]
    said = [f'x{t.count} "{t.example}"' for t in repeated] or [f'it logs: "{e.message}"' for e in last_words(parsed)]
    command = command_of(container)
    return Finding(
        cause="container.init-waits",
        object=Ref.of(pod),
        summary=f"init container {container['name']} of {Ref.of(pod)} has not finished, so the pod cannot start",
        evidence=(*said, command and f"command: {command}"),
        advice="find what it waits for",
        depth=Depth.LIKELY,
    )


def never_ready(snapshot: Snapshot, pod: Obj, container: Obj, status: Obj) -> Finding | None:
    running = dig(status, "state.running")
    if not running or status.get("ready") or not snapshot.has_lasted(running.get("startedAt"), 10):
        return None
    probe = "startup" if status.get("started") is False and container.get("startupProbe") else "readiness"
    attempts, mismatch = probe_evidence(snapshot, pod, container, probe)
    failures = [text for text in attempts if text.partition(":")[2].strip()]  # a script may fail in silence
    command = " ".join(map(str, dig(container, f"{probe}Probe.exec.command", [])))
    log = read_log(snapshot, pod, container["name"], running)
    held = grievances(log, snapshot.now)
    words = [line.example for line in held[:2]] or [entry.message for entry in last_words(log)[:2]]
    is_probes_fault = mismatch or any(map(_ASKS_WRONGLY.search, failures))
    advice = f"see what the probe waits for: {command}" if command else "find in its log why it does not serve"
    # A member that has worked before, or was restarted, may be recovering.
    began = parse_time(running.get("startedAt")) or 0
    is_first_try = probe == "readiness" and not status.get("restartCount") and readiness_changed_at(pod) <= began
    return Finding(
        cause=f"container.{probe}-probe",
        object=Ref.of(pod),
        summary=f"{title_of(pod, container)} runs, but fails its {probe} probe",
        evidence=(*failures[:1], mismatch, *(f'it logs: "{text}"' for text in words)),
        advice="check the probe's port and path" if is_probes_fault and not command else advice,
        depth=Depth.LIKELY if failures or mismatch or held else Depth.SYMPTOM,
        grace=_grace(snapshot, attempts[0], mismatch, log) if is_first_try and attempts else None,
    )


def _grace(snapshot: Snapshot, failure: str, mismatch: str, log: Sequence[Entry]) -> float | None:
    """A slow start fails its probe too. So the probe must be at fault, or the process done with starting."""
    if _ASKS_WRONGLY.search(failure):
        return 90
    if not log or not SERVES.search(log[-1].message) or snapshot.now - (log[-1].time or snapshot.now) < _SILENCE:
        return None
    if "statuscode: 5" in failure:  # the member itself says "not yet", as one does that catches up
        return None
    return 60 if mismatch and "refused" in failure else 120


def probe_evidence(snapshot: Snapshot, pod: Obj, container: Obj, probe: str) -> tuple[list[str], str]:
    """How the probe failed, newest first, and whether it asks a port that the container does not declare."""
    events = events_of(snapshot, pod, container, "Unhealthy")
    failures = [event.message for event in events if event.message.lower().startswith(probe)]
    port, declared = probed_port(container, probe), container.get("ports") or []
    if not port or not declared or any(port in (it.get("containerPort"), it.get("name")) for it in declared):
        return failures, ""
    listed = ", ".join(str(it.get("containerPort")) for it in declared)
    return failures, f"the probe asks port {port}; the container declares {listed}"


def probed_port(container: Obj, probe: str) -> object:
    ports = (dig(container, f"{probe}Probe.{action}.port") for action in ("tcpSocket", "httpGet", "grpc"))
    return next(filter(None, ports), None)
