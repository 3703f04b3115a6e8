"""Runs the rules, ties each finding to the awaited object, and puts the root cause first."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from seatrial.diagnose.findings import Depth, Finding, Rule
from seatrial.diagnose.graph import causes_first, status_entry
from seatrial.diagnose.operator_logs import is_operator
from seatrial.diagnose.rules import RULES
from seatrial.model import kinds
from seatrial.model.objects import Ref, dig, has_labels, labels_of
from seatrial.model.pods import is_meant_to_end
from seatrial.model.snapshot import Snapshot

_CLUSTER_WIDE = ("api.", "node.", "scheduling.scheduler", "admission.webhook")


def diagnose(
    snapshot: Snapshot,
    subject: Ref | None = None,
    extra_rules: Sequence[Rule] = (),
    *,
    related_only: bool = False,
    asked_about: Collection[Ref] = (),
    on_error: Callable[[str], None] = lambda _: None,
) -> list[Finding]:
    """Most likely first. A rule that trips over an odd object is reported to `on_error`; the others still run.

    Without a subject, `asked_about` holds what the user has described or fetched logs for.
    """
    found: list[Finding] = []
    for rule in (*extra_rules, *RULES):
        try:
            for finding in rule(snapshot):
                tied = replace(finding, chain=_chain(snapshot, finding, subject))
                lines = (*finding.evidence[:3], status_entry(snapshot, tied), *finding.evidence[3:])
                found.append(replace(tied, evidence=tuple(dict.fromkeys(str(line) for line in lines if line))))
        except Exception as error:
            on_error(f"The rule {getattr(rule, '__name__', rule)} failed: {type(error).__name__}: {error}")
    found = [finding for finding in found if not _is_older_hook(snapshot, finding, subject)]
    related = {id(finding) for finding in found if _is_related(snapshot, finding, subject)}
    # An operator's log is fetched whatever is wrong, so it makes nothing else a side issue.
    asked = {ref for ref in asked_about if ref.kind != "Pod" or not is_operator(snapshot, snapshot.get(ref) or {})}
    if meant := {id(finding) for finding in found if not asked.isdisjoint(finding.chain)}:
        related = meant | {id(f) for f in found if f.cause.startswith((*_CLUSTER_WIDE, "operator."))}
    found.sort(key=lambda finding: (id(finding) not in related, finding.depth))
    kept = [finding for finding in found if id(finding) in related or not related_only]
    kept = _without_explained_symptoms(kept)
    try:
        kept = causes_first(snapshot, kept)
    except Exception as error:
        on_error(f"The findings could not be ordered: {type(error).__name__}: {error}")
    return list(_without_repeats(kept))


def role_of(finding: Finding) -> str:
    """What the object is, without any name that changes between runs."""
    owners = [ref.kind for ref in finding.chain if ref.kind != "ReplicaSet"]
    return " > ".join(owners or [finding.object.kind])


def owners_of(snapshot: Snapshot, ref: Ref) -> list[Ref]:
    """From the topmost owner down, without the object itself."""
    chain = [ref]
    while (obj := snapshot.get(chain[0])) and (owners := dig(obj, "metadata.ownerReferences")):
        owner = next((entry for entry in owners if entry.get("controller")), owners[0])
        parent = Ref(str(owner.get("kind")), ref.namespace, str(owner.get("name")))
        if parent in chain:
            break
        chain.insert(0, parent)
    return chain[:-1]


def _chain(snapshot: Snapshot, finding: Finding, subject: Ref | None) -> tuple[Ref, ...]:
    path = [*finding.via, finding.object]
    chain = list(dict.fromkeys([*owners_of(snapshot, path[0]), *path]))
    if subject in chain:
        return tuple(chain[chain.index(subject) :])
    if subject and any(_belongs_to(snapshot, ref, subject) for ref in chain):
        return (subject, *chain)
    return tuple(chain)


def _belongs_to(snapshot: Snapshot, ref: Ref, subject: Ref) -> bool:
    """Without an owner reference: a Service's pods, or what an operator labels with its resource's name."""
    obj = snapshot.get(ref)
    if not obj or ref.namespace != subject.namespace:
        return False
    if subject.kind == "Service":
        selector = dig(snapshot.get(subject), "spec.selector")
        return ref.kind == "Pod" and bool(selector) and has_labels(obj, selector)
    return subject.kind not in kinds.BUILT_IN and subject.name in labels_of(obj).values()


def _is_related(snapshot: Snapshot, finding: Finding, subject: Ref | None) -> bool:
    if (
        subject is None
        or subject.kind == "Namespace"
        or subject in finding.chain
        or finding.cause.startswith(_CLUSTER_WIDE)
    ):
        return True
    about_operator = (
        finding.cause.startswith("operator.log") or finding.object.namespace == snapshot.operator_namespace != ""
    )
    return about_operator and subject.kind not in kinds.BUILT_IN


def _is_older_hook(snapshot: Snapshot, finding: Finding, subject: Ref | None) -> bool:
    """A chart's hook stays in a kept cluster once it has failed. A recording has only its pods."""
    is_beside_operator = finding.object.namespace == snapshot.operator_namespace != ""
    if not subject or subject.kind in kinds.BUILT_IN or subject in finding.chain or not is_beside_operator:
        return False
    awaited, objects = snapshot.get(subject), filter(None, map(snapshot.get, finding.chain))
    tasks = (obj for obj in objects if obj["kind"] == "Job" or is_meant_to_end(obj))
    return any(awaited and snapshot.age(task) > snapshot.age(awaited) for task in tasks)


def _without_explained_symptoms(findings: list[Finding]) -> list[Finding]:
    """Also drops a finding that a second rule arrived at by another way."""
    explained: set[Ref] = set()
    kept: dict[tuple[str, Ref], Finding] = {}
    for finding in findings:
        if finding.depth < Depth.SYMPTOM or finding.object not in explained:
            kept.setdefault((finding.summary, finding.object), finding)
            explained.update(finding.chain)
    return list(kept.values())


def _without_repeats(findings: list[Finding]) -> Iterator[Finding]:
    """Three members with one trouble are one finding."""
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        alike = re.sub(r"\d+", "0", finding.summary.replace(finding.object.name, ""))
        groups.setdefault((finding.cause, finding.object.namespace, finding.chain[:-1][:2], alike), []).append(finding)
    for first, *others in groups.values():
        names = list(dict.fromkeys(str(other.object) for other in others if other.object != first.object))
        likewise = f"likewise: {', '.join(names[:4])}" + (f" and {len(names) - 4} more" if names[4:] else "")
        yield replace(first, evidence=(*first.evidence, likewise)) if names else first
