"""The operator itself: down, spinning, or repeating one error."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from seatrial.diagnose.clues import Weight, goes_on, is_goodbye, last_words, unanswered, waiting_lines, weight_of
from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.logs import ERROR, FATAL, INFO, Entry, Template, fold, template_of
from seatrial.diagnose.operator_logs import OPERATOR_NAME, operator_logs
from seatrial.diagnose.resources import LONG, Resource, custom_objects, resources_of
from seatrial.diagnose.rules.addresses import behind, has_come_up, named_services
from seatrial.diagnose.rules.admission import is_refusal, refusal
from seatrial.diagnose.status import ready_of
from seatrial.model.objects import Ref, dig, is_terminating, unobserved_generation
from seatrial.model.snapshot import Snapshot, per_snapshot

_FORBIDDEN = re.compile(r'User "([^"]+)" cannot (\w+) resource "([^"]+)"(?: in API group "([^"]*)")?')
_NO_SUCH_KIND = re.compile(r'no matches for kind "([^"]+)"|could not find the requested resource')
_API_ADDRESS = re.compile(r"https://[\w.\[\]:-]+:6?443/apis?/.*(refused|timeout|no route|deadline exceeded)")
_HARMLESS = re.compile(r"the object has been modified|context canceled|TLS handshake error")
_FAILED_PASS = re.compile(r"reconcil|sync", re.I)
_ALIVE = re.compile(r"\bready\b|listening|started|serving", re.I)
_UNBROKEN_LINES = 1500
"""A rate needs every line, and of a long log only the end is whole."""


def logs(snapshot: Snapshot) -> Iterator[Finding]:
    resources = resources_of(snapshot)
    # A shared operator's log begins with other tests' troubles, which must not count as repeats of this one's.
    born = min((resource.born for resource in resources), default=0)
    for ref, parsed in operator_logs(snapshot):
        own = [entry for entry in parsed if not snapshot.operator_namespace or (entry.time or born) >= born]
        current = [
            template
            for template in fold(own)
            if not _HARMLESS.search(template.example)
            and goes_on(template, own, snapshot.now)
            and not has_come_up(snapshot, ref, template)
        ]
        for template in sorted(current, key=lambda template: -weight_of(template.example))[:3]:
            yield from _explain(snapshot, ref, template, resources)
        if not snapshot.get(ref) and not resources:
            yield from _left_failing(snapshot, ref, parsed, {template_of(template.example) for template in current})
        if not current:
            if not snapshot.get(ref):
                yield from _ended_badly(ref, parsed[-200:])
            yield from _spinning(snapshot, ref, parsed[-_UNBROKEN_LINES:])
            yield from _waits_for_lease(snapshot, ref, parsed)
            if not resources:
                yield from _keeps_waiting(snapshot, ref, parsed)


def _left_failing(snapshot: Snapshot, ref: Ref, parsed: Sequence[Entry], reported: set[str]) -> Iterator[Finding]:
    """With no resource to look at, only a later line about it shows that its error is over."""
    left = [(name, line) for name, line in unanswered(parsed).items() if template_of(line.example) not in reported]
    for name, template in sorted(left, key=lambda pair: -weight_of(pair[1].example))[:3]:
        for finding in _explain(snapshot, ref, template, ()):
            said = replace(finding, evidence=(*finding.evidence, f"no later line names {name}"), grace=None)
            summary = f"the operator's last word about {name} is an error: {template.example}"
            yield (
                replace(said, cause="operator.gave-up", summary=summary) if said.cause == "operator.log-error" else said
            )


def _ended_badly(ref: Ref, parsed: Sequence[Entry]) -> Iterator[Finding]:
    """A bare log has no exit code, so it counts as a crash if ordinary work does not go on after the error."""
    index = next((i for i in reversed(range(len(parsed))) if parsed[i].level == FATAL), None)
    if index is None or len(parsed) - index > 60:
        index = next((i for i in reversed(range(len(parsed))) if not is_goodbye(parsed[i])), None)
    if index is not None and parsed[index].level >= ERROR:
        moment = next((entry.time for entry in reversed(parsed[: index + 1]) if entry.time), None)
        later = (entry.time - moment for entry in parsed[index:] if entry.time and moment and not is_goodbye(entry))
        if max(later, default=0) <= 5 and not any(_ALIVE.search(entry.message) for entry in parsed[index + 1 :]):
            words = last_words(parsed[: index + 1])
            summary = f"the log ends with: {words[0]}"
            yield Finding(cause="container.crash", object=ref, summary=summary, evidence=tuple(words))


def _keeps_waiting(snapshot: Snapshot, ref: Ref, parsed: Sequence[Entry]) -> Iterator[Finding]:
    """With no resource to look at, the log alone must show that a change is held up."""
    for line in [line for line in waiting_lines(parsed, snapshot.now, for_a_change=True) if line.span >= LONG][:1]:
        yield Finding(
            cause="operator.stalled",
            object=ref,
            summary=f"{ref} has said for {line.span / 60:.0f} min: {line.example}",
            evidence=(line.quoted(),),
            advice="find why that does not come about",
            depth=Depth.LIKELY,
        )


def _explain(snapshot: Snapshot, ref: Ref, template: Template, resources: Sequence[Resource]) -> Iterator[Finding]:
    text = template.example
    named = [resource for resource in resources if resource.is_named_in(f"{text} {template.context}")]
    reports = list(itertools.islice((f"{it.ref} reports {s.text}" for it in named or resources for s in it.signs), 2))
    said = Finding(
        cause="operator.log-error",
        object=ref,
        summary=f"{ref} keeps logging one error",
        evidence=(template.quoted(), *reports),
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
        # A pass that always fails may never get as far as taking back Ready.
        never_passes = named and template.span >= LONG and _FAILED_PASS.search(text)
        if reports or never_passes or not _all_resources_are_ready(snapshot):
            is_echo = deeper or (weight_of(text) < Weight.SPECIFIC and named_services(snapshot, ref.namespace, text))
            is_noise = reports and weight_of(text) == Weight.ROUTINE
            depth = Depth.SYMPTOM if is_echo or is_noise else Depth.LIKELY
            yield replace(said, summary=f"{ref} keeps logging: {text}", depth=depth)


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
            else OPERATOR_NAME.search(ref.name)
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


@per_snapshot
def _all_resources_are_ready(snapshot: Snapshot) -> bool:
    conditions = [(obj, ready_of(obj)) for obj in custom_objects(snapshot) if ready_of(obj)]
    return bool(conditions) and all(
        c.get("status") == "True" and not unobserved_generation(obj) for obj, c in conditions
    )
