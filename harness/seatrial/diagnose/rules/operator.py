"""The operator itself: down, spinning, or repeating one error."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from seatrial.diagnose.clues import is_complaint, most_telling, repeated, unanswered, uncleared, waiting_lines
from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.logs import ERROR, FATAL, INFO, Entry, Template, fold, template_of
from seatrial.diagnose.operator_logs import OPERATOR_NAME, logs_were_chosen, operator_logs
from seatrial.diagnose.passages import EXCERPT, Weight, is_goodbye, last_words, since_alive, weight_of
from seatrial.diagnose.resources import LONG, resources_of
from seatrial.diagnose.rules.addresses import behind, has_come_up, named_services
from seatrial.diagnose.rules.admission import is_refusal, refusal
from seatrial.model.objects import Obj, Ref, dig, is_terminating, unobserved_generation
from seatrial.model.pods import is_ready
from seatrial.model.snapshot import Snapshot, per_snapshot

_FORBIDDEN = re.compile(r'User "([^"]+)" cannot (\w+) resource "([^"]+)"(?: in API group "([^"]*)")?')
_NO_SUCH_KIND = re.compile(r'no matches for kind "([^"]+)"|could not find the requested resource')
_API_ADDRESS = re.compile(r"https://[\w.\[\]:-]+:6?443/apis?/.*(refused|timeout|no route|deadline exceeded)")
_FAILED_PASS = re.compile(r"reconcil|sync", re.I)
_UNBROKEN_LINES = 1500
"""A rate needs every line, and of a long log only the end is whole."""


def logs(snapshot: Snapshot) -> Iterator[Finding]:
    resources = resources_of(snapshot)
    # A shared operator's log begins with other tests' troubles, which must not count as repeats of this one's.
    born = min((resource.born for resource in resources), default=0)
    for ref, log in operator_logs(snapshot):
        own = [entry for entry in log if not snapshot.operator_namespace or (entry.time or born) >= born]
        lowest = INFO if not snapshot.get(ref) and logs_were_chosen(snapshot) else ERROR
        current = [t for t in repeated(own, snapshot.now) if t.level >= lowest and not has_come_up(snapshot, ref, t)]
        for line in current[:3]:
            yield from _explain(snapshot, ref, line, "keeps logging")
        if not snapshot.get(ref):
            yield from (replace(it, grace=None) for it in _of_bare_log(snapshot, ref, log, current))
        if not current:
            yield from _spinning(snapshot, ref, log[-_UNBROKEN_LINES:])
            yield from _waits_for_lease(snapshot, ref, log)


def _of_bare_log(snapshot: Snapshot, ref: Ref, log: Sequence[Entry], current: list[Template]) -> Iterator[Finding]:
    """No exit code or status tells whether an error is over. Only what the log says after it does."""
    known = {template_of(line.example) for line in current}
    left = [it for it in unanswered(log).items() if template_of(it[1].example) not in known]
    for name, line in left[:3] if not resources_of(snapshot) else ():
        yield from _explain(snapshot, ref, line, f"says no more of {name} after", "operator.gave-up")
    closing = since_alive(log)
    words = [e for e in last_words(closing) if e.level >= ERROR and weight_of(e.message) > Weight.ROUTINE]
    ends_badly = bool(words) and closing[-1].level >= ERROR
    is_fatal = any(entry.level == FATAL and weight_of(entry.message) > Weight.ROUTINE for entry in closing[-5:])
    if words and not current and (is_fatal or (ends_badly and is_goodbye(log[-1]) and log[-1] != words[0])):
        summary, evidence = (
            f"the log ends with: {words[0].message}",
            tuple(e.text.strip() for e in [*words, *closing[-1:]]),
        )
        yield Finding(cause="container.crash", object=ref, summary=summary, evidence=evidence)
    elif logs_were_chosen(snapshot):
        # Of a whole log only a specific error counts. A few lines were cut out for the error in them.
        least = Weight.VAGUE if len(log) <= EXCERPT and not any(map(is_goodbye, log[-1:])) else Weight.SPECIFIC
        told = [line for line in fold(closing, INFO) if is_complaint(line) and weight_of(line.example) >= least]
        told = sorted(most_telling(told), key=lambda line: line.level < ERROR)
        lines = [*fold(words if ends_badly else []), *told, *uncleared(log)]
        lines = [line for line in lines if template_of(line.example) not in known]
        for found in _explain(snapshot, ref, lines[0], "logs, with no sign of recovery") if lines else ():
            yield replace(found, evidence=(*found.evidence, *(line.quoted() for line in lines[1:3])))
        for line in [line for line in waiting_lines(log, snapshot.now) if line.span >= LONG and not current][:1]:
            yield from _explain(snapshot, ref, line, f"has said for {line.span / 60:.0f} min", "operator.stalled")


def _explain(
    snapshot: Snapshot, ref: Ref, template: Template, does: str, cause: str = "operator.log-error"
) -> Iterator[Finding]:
    text, resources = template.example, resources_of(snapshot)
    named = [resource for resource in resources if resource.is_named_in(template.text)]
    reports = [f"{it.ref} reports {sign.text}" for it in named or resources for sign in it.signs][:2]
    waits = [f"and: {line.quoted()}" for it in named[:1] for line in it.waits if line.example != text][:2]
    evidence = template.quoted(), *reports, *waits
    said = Finding(cause=cause, object=ref, summary=f"{ref} {does}: {text}", evidence=evidence)
    if denied := _FORBIDDEN.search(text.replace('\\"', '"')):
        user, verb, resource, group = denied.groups()
        yield replace(
            said,
            cause="operator.log-forbidden",
            summary=f"the operator, {ref}, is forbidden to {verb} {resource}{'.' + group if group else ''}",
            advice=f"grant it to {user} in the operator's RBAC",
            grace=None if any(it.is_well and not unobserved_generation(it.obj) for it in resources) else 60,
        )
    elif unknown := _NO_SUCH_KIND.search(text):
        summary = f"the operator, {ref}, needs a kind that the cluster does not serve: {unknown[1] or 'see its log'}"
        yield replace(said, cause="operator.log-missing-crd", summary=summary, advice="install this version's CRDs")
    elif is_refusal(text):
        for finding in refusal(snapshot, ref, text, f"the operator, {ref}, cannot create an object"):
            yield replace(finding, grace=None)
    elif _API_ADDRESS.search(text):
        yield replace(
            said, cause="operator.log-no-api", summary=f"{ref} cannot reach the API server", depth=Depth.LIKELY
        )
    else:
        deeper = list(behind(snapshot, ref, text))
        yield from deeper
        # A pass that always fails may never get as far as taking back Ready.
        never_passes = named and template.span >= LONG and _FAILED_PASS.search(text)
        if reports or never_passes or any(not it.is_well for it in named) or not _all_is_well(snapshot):
            is_echo = deeper or (weight_of(text) < Weight.SPECIFIC and named_services(snapshot, ref.namespace, text))
            yield replace(said, depth=Depth.SYMPTOM if is_echo or weight_of(text) == Weight.ROUTINE else Depth.LIKELY)


def _spinning(snapshot: Snapshot, ref: Ref, parsed: Sequence[Entry]) -> Iterator[Finding]:
    for template in fold(parsed, lowest=INFO)[:1]:
        if template.first and template.last and snapshot.now - template.last < 10 and template.count >= 100:
            rate = template.count / max(template.span, 1)
            lasting = template.span >= 20 or template.count > len(parsed) / 4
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


def down(snapshot: Snapshot, deployment: Obj) -> Iterator[Finding]:
    ref = Ref.of(deployment)
    home = snapshot.operator_namespace
    is_operator = ref.namespace == home if home else OPERATOR_NAME.search(ref.name)
    if not is_operator or dig(deployment, "status.readyReplicas") or is_terminating(deployment):
        return
    found = Finding(cause="operator.down", object=ref, summary=f"the operator is down: {ref} has no ready pod")
    if dig(deployment, "spec.replicas") == 0:
        summary = f"the operator is down: {ref} is scaled to 0 replicas"
        yield replace(found, summary=summary, advice="scale it up", depth=Depth.ROOT, grace=60)
    elif snapshot.is_older(deployment, 30):
        yield replace(found, depth=Depth.SYMPTOM)


@per_snapshot
def _all_is_well(snapshot: Snapshot) -> bool:
    """Some resource says that it is well, and none that it is not. One that is plain configuration says nothing."""
    resources = resources_of(snapshot)
    unwell = (it.signs or not all(map(is_ready, it.pods)) for it in resources if not it.is_well)
    is_behind = any(unobserved_generation(it.obj) for it in resources)
    return any(it.is_well for it in resources) and not any(unwell) and not is_behind
