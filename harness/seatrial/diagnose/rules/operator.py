"""The operator itself: down, behind, spinning, or repeating one error."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.logs import ERROR, FATAL, INFO, Entry, Template, entries, fold, last_words
from seatrial.diagnose.rules.addresses import behind, named_services
from seatrial.diagnose.rules.admission import is_refusal, refusal
from seatrial.diagnose.rules.running import log_of
from seatrial.diagnose.rules.services import selected_by
from seatrial.model.objects import (
    Kind,
    Obj,
    Ref,
    condition_of,
    dig,
    is_terminating,
    labels_of,
    parse_time,
    unobserved_generation,
)
from seatrial.model.pods import is_finished, is_ready, statuses_of
from seatrial.model.snapshot import LogSource, Snapshot

_OPERATOR_NAME = re.compile(r"operator|controller|manager", re.I)
_OPERATOR_TALK = re.compile(r"[Rr]econcil|is forbidden: User|[Rr]equeu|reflector\.go|leaderelection")
_FORBIDDEN = re.compile(r'User "([^"]+)" cannot (\w+) resource "([^"]+)"(?: in API group "([^"]*)")?')
_NO_SUCH_KIND = re.compile(r'no matches for kind "([^"]+)"|could not find the requested resource')
_API_ADDRESS = re.compile(r"https://[\w.\[\]:-]+:6?443/apis?/.*(refused|timeout|no route|deadline exceeded)")
_ROUTINE = re.compile(r"the object has been modified|context canceled|TLS handshake error")
_BAD_PHASES = re.compile(r"fail|error|abnormal|degraded|unhealthy|unrecoverable", re.I)
_ALIVE = re.compile(r"\bready\b|listening|started|serving", re.I)
_REPEATS = 3
_LINES_READ = 2000


def logs(snapshot: Snapshot) -> Iterator[Finding]:
    for source, lines in snapshot.logs.items():
        pod = snapshot.get(Ref("Pod", source.namespace, source.pod))
        if pod:
            status = next((status for status in statuses_of(pod) if status.get("name") == source.container), {})
            is_running = dig(status, "state.running") and not is_terminating(pod)
            lines = log_of(snapshot, pod, source.container, dig(status, "state.running")) if is_running else []  # noqa: PLW2901
        elif snapshot.knows("Pod", source.namespace):
            continue
        ref = Ref("Pod", source.namespace, source.pod) if source.container else Ref("Log", "", source.pod)
        if lines and (not pod or _is_operator(snapshot, pod, source)):
            yield from _read(snapshot, ref, entries(lines[-_LINES_READ:], snapshot.now))
        elif lines and is_ready(pod or {}):  # a client: only what its complaint leads to is a finding
            parsed = entries(lines[-50:], snapshot.now)
            for template in (t for t in fold(parsed)[:2] if _still_happens(snapshot, ref, t, parsed)):
                yield from behind(snapshot, ref, template.example)


def _is_operator(snapshot: Snapshot, pod: Obj, source: LogSource) -> bool:
    if snapshot.operator_namespace:
        return source.namespace == snapshot.operator_namespace
    if source.namespace == "kube-system":
        return False
    names = [source.pod, source.container, labels_of(pod).get("control-plane", "")]
    talks = any(_OPERATOR_TALK.search(line.text) for line in snapshot.logs[source][-50:])
    return talks or any(map(_OPERATOR_NAME.search, names))


def _read(snapshot: Snapshot, ref: Ref, parsed: Sequence[Entry]) -> Iterator[Finding]:
    # A shared operator's log begins with other tests' troubles, which must not count as repeats of this one's.
    born = min((parse_time(dig(obj, "metadata.creationTimestamp")) or 0 for obj in _custom(snapshot)), default=0)
    own = [entry for entry in parsed if not snapshot.operator_namespace or (entry.time or born) >= born]
    current = [t for t in fold(own) if not _ROUTINE.search(t.example) and _still_happens(snapshot, ref, t, own)]
    for template in current[:3]:
        yield from _explain(snapshot, ref, template)
    if not current:
        if ref.kind == "Log":
            yield from _ended_badly(ref, parsed[-60:])
        yield from _spinning(snapshot, ref, parsed)
        yield from _waits_for_lease(snapshot, ref, parsed)


def _ended_badly(ref: Ref, parsed: Sequence[Entry]) -> Iterator[Finding]:
    """A bare log has no exit code, so it counts as a crash if ordinary work does not go on after a fatal line."""
    index = next((i for i in reversed(range(len(parsed))) if parsed[i].level == FATAL), None)
    if index is None and parsed and parsed[-1].level == ERROR:
        index = len(parsed) - 1
    if index is not None:
        later = (entry.time - (parsed[index].time or 0) for entry in parsed[index:] if entry.time)
        if max(later, default=0) <= 5 and not any(_ALIVE.search(entry.message) for entry in parsed[index + 1 :]):
            words = last_words(parsed[: index + 1])
            summary = f"the log ends with: {words[0]}"
            yield Finding(cause="container.crash", object=ref, summary=summary, evidence=tuple(words))


def _still_happens(snapshot: Snapshot, ref: Ref, template: Template, parsed: Sequence[Entry]) -> bool:
    """An error that stopped is history, however often it came."""
    if template.count < _REPEATS:
        return False
    if template.first is None or template.last is None:
        spacing = (template.last_index + 1) / template.count
        return len(parsed) - 1 - template.last_index <= max(3 * spacing, 3)
    # Controllers back off, up to twice as long as everything before.
    span = template.last - template.first
    is_last_word = all(entry.level > INFO for entry in parsed[template.last_index :])
    patience = max(4 * span / (template.count - 1), 15, span if is_last_word and template.count < 25 else 0)
    pods = [
        pod
        for service in named_services(snapshot, ref.namespace, template.example)
        for pod in selected_by(snapshot, service)
    ]
    came_up = [parse_time(condition_of(pod, "Ready").get("lastTransitionTime")) or 0 for pod in pods if is_ready(pod)]
    healed = bool(came_up) and max(came_up) >= template.last - 3
    moved_on = (
        not is_last_word and len(parsed) - template.last_index > 10 + 5 * (template.last_index + 1) / template.count
    )
    return snapshot.now - template.last <= patience and not healed and not moved_on


def _explain(snapshot: Snapshot, ref: Ref, template: Template) -> Iterator[Finding]:
    text = template.example
    said = Finding(
        cause="operator.log-error",
        object=ref,
        summary=f"{ref} keeps logging one error",
        evidence=(f'x{template.count} "{text}"',),
        depth=Depth.LIKELY,
    )
    if denied := _FORBIDDEN.search(text.replace('\\"', '"')):
        user, verb, resource, group = denied.groups()
        yield replace(
            said,
            cause="operator.log-forbidden",
            summary=f"the operator, {ref}, is forbidden to {verb} {resource}{'.' + group if group else ''}",
            advice=f"grant it to {user} in the operator's RBAC",
            depth=Depth.CAUSE,
            grace=None if _all_resources_are_ready(snapshot) else 60,
        )
    elif unknown := _NO_SUCH_KIND.search(text):
        summary = f"the operator, {ref}, needs a kind that the cluster does not serve: {unknown[1] or 'see its log'}"
        yield replace(
            said,
            cause="operator.log-missing-crd",
            summary=summary,
            advice="install the CRDs of this operator version",
            depth=Depth.CAUSE,
        )
    elif is_refusal(text):
        for finding in refusal(snapshot, ref, text, f"the operator, {ref}, cannot create an object"):
            yield replace(finding, grace=None)
    elif _API_ADDRESS.search(text):
        yield replace(said, cause="operator.log-no-api", summary=f"{ref} cannot reach the API server")
    else:
        deeper = list(behind(snapshot, ref, text))
        yield from deeper
        if not _all_resources_are_ready(snapshot):
            is_echo = deeper or named_services(snapshot, ref.namespace, text)
            yield replace(
                said, summary=f"{ref} keeps logging: {text}", depth=Depth.SYMPTOM if is_echo else Depth.LIKELY
            )


def _spinning(snapshot: Snapshot, ref: Ref, parsed: Sequence[Entry]) -> Iterator[Finding]:
    for template in fold(parsed, lowest=INFO)[:1]:
        if template.first and template.last and snapshot.now - template.last < 10 and template.count >= 100:
            rate = template.count / max(template.last - template.first, 1)
            lasting = template.last - template.first >= 20 or template.count > len(parsed) / 4
            if rate >= 4 and lasting:
                yield Finding(
                    cause="operator.log-hot-loop",
                    object=ref,
                    summary=f"the operator, {ref}, is in a hot loop: it logs the same line {rate:.0f} times a second",
                    evidence=(f'x{template.count} "{template.example}"',),
                    advice="look for a write that triggers its own watch, or a requeue without a delay",
                    depth=Depth.LIKELY,
                )


def _waits_for_lease(snapshot: Snapshot, ref: Ref, parsed: Sequence[Entry]) -> Iterator[Finding]:
    """A standby replica waits too, and rightly."""
    owners = dig(snapshot.get(ref), "metadata.ownerReferences")
    last = parsed[-1] if parsed else None
    if (
        last
        and "attempting to acquire leader lease" in last.message.lower()
        and snapshot.now - (last.time or snapshot.now) > 60
        and sum(dig(pod, "metadata.ownerReferences") == owners for pod in snapshot.all("Pod", ref.namespace)) <= 1
    ):
        summary = f"the operator, {ref}, does nothing: another holder has its leader lease"
        yield Finding(
            cause="operator.log-not-leader", object=ref, summary=summary, evidence=(last.message,), depth=Depth.LIKELY
        )


def deployments(snapshot: Snapshot) -> Iterator[Finding]:
    for deployment in snapshot.all("Deployment"):
        ref = Ref.of(deployment)
        is_operator = (
            ref.namespace == snapshot.operator_namespace
            if snapshot.operator_namespace
            else _OPERATOR_NAME.search(ref.name)
        )
        if not is_operator or dig(deployment, "status.readyReplicas") or is_terminating(deployment):
            continue
        if dig(deployment, "spec.replicas") == 0:
            summary = f"the operator is down: {ref} is scaled to 0 replicas"
            yield Finding(
                cause="operator.down", object=ref, summary=summary, advice="scale it up", depth=Depth.ROOT, grace=60
            )
        elif snapshot.is_older(deployment, 30):
            yield Finding(
                cause="operator.down",
                object=ref,
                summary=f"the operator is down: {ref} has no ready pod",
                depth=Depth.SYMPTOM,
            )


def custom_resources(snapshot: Snapshot) -> Iterator[Finding]:
    for obj in _custom(snapshot):
        ref, ready = Ref.of(obj), condition_of(obj, "Ready")
        stale = unobserved_generation(obj) or unobserved_generation({"metadata": obj["metadata"], "status": ready})
        phase = str(dig(obj, "status.phase") or dig(obj, "status.state") or "")
        warnings = [event.message for event in snapshot.events_about(obj) if event.warning]
        if stale:
            yield Finding(
                cause="operator.not-observing",
                object=ref,
                summary=f"the operator has not acted on the latest spec of {ref}: {stale}",
                advice="check that the operator runs, watches this namespace, and still has a live watch",
                depth=Depth.LIKELY,
            )
        elif not obj.get("status") and _was_never_touched(snapshot, obj):
            summary = f"no operator has touched {ref}: it has no status, no event and no children"
            advice = "check that the operator runs, and watches this namespace"
            yield Finding(
                cause="operator.not-observing", object=ref, summary=summary, advice=advice, depth=Depth.LIKELY
            )
        elif ready.get("status") == "False" or _BAD_PHASES.search(phase):
            if refused := next(filter(is_refusal, [str(ready.get("message", "")), *warnings[:1]]), ""):
                yield from refusal(snapshot, ref, refused, f"the operator cannot create an object of {ref}")
            message = ready.get("message") or dig(obj, "status.message")  # some operators keep a map there
            details = message.values() if isinstance(message, dict) else [message]
            word = ": ".join(str(part) for part in (ready.get("reason") or phase, *details) if part)
            summary = f"the operator reports that {ref} is not ready: {word}"
            yield Finding(
                cause="operator.reports-trouble",
                object=ref,
                summary=summary,
                evidence=tuple(warnings[:1]),
                depth=Depth.SYMPTOM,
            )


def _custom(snapshot: Snapshot) -> list[Obj]:
    groups = ((obj, Kind.of(obj).group) for obj in snapshot.objects if dig(obj, "metadata.namespace"))
    return [obj for obj, group in groups if "." in group and not group.endswith(".k8s.io") and not is_terminating(obj)]


def _was_never_touched(snapshot: Snapshot, obj: Obj) -> bool:
    """Many kinds are plain configuration and never get a status, so only one that asks for members counts."""
    ref = Ref.of(obj)
    asks_for_members = re.search(r"'(replicas|instances|size|members|numberOfInstances)'", str(obj.get("spec")))
    live = [
        pod
        for pod in snapshot.all("Pod", ref.namespace)
        if not is_finished(pod) and ref.name in labels_of(pod).values()
    ]
    owned = any(
        owner.get("name") == ref.name and owner.get("kind") == ref.kind
        for other in snapshot.objects
        for owner in dig(other, "metadata.ownerReferences", [])
    )
    return (
        bool(asks_for_members)
        and not live
        and not owned
        and not snapshot.events_about(obj)
        and snapshot.is_older(obj, 20)
    )


def _all_resources_are_ready(snapshot: Snapshot) -> bool:
    conditions = [(obj, condition_of(obj, "Ready")) for obj in _custom(snapshot) if condition_of(obj, "Ready")]
    return bool(conditions) and all(
        c.get("status") == "True" and not unobserved_generation(obj) for obj, c in conditions
    )
