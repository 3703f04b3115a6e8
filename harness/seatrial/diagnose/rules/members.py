"""Pods that are Ready, and whose own log says that they do not work."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from seatrial.diagnose.clues import REPEATS, repeated, uncleared
from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.logs import ERROR, FATAL, Entry, Template
from seatrial.diagnose.operator_logs import current_log, is_operator, logs_were_chosen
from seatrial.diagnose.passages import Weight, last_words, weight_of
from seatrial.diagnose.resources import resources_of
from seatrial.diagnose.rules.addresses import CANNOT_RESOLVE, behind, has_come_up
from seatrial.diagnose.rules.running import NO_SPACE
from seatrial.model.marks import HELPER_LABEL
from seatrial.model.objects import Obj, Ref, dig, labels_of
from seatrial.model.pods import claims_of, is_ready
from seatrial.model.snapshot import Snapshot

REFUSED_LOGIN = re.compile(
    r"authentication failed|failed (to )?authenticat|access denied for user|login failed|no pg_hba\.conf entry|"
    r"WRONGPASS|NOAUTH|invalid (username|password|credentials)|bad credentials|password (is|are) incorrect|"
    r"invalid user ID",
    re.I,
)
_OWN_WORK = re.compile(r"replicat|archiv|\bWAL\b|bin(ary )?log|oplog|no space", re.I)
"""A database also logs the mistakes of its clients. An error in these is its own."""
_LATELY = 120


def complaints(snapshot: Snapshot) -> Iterator[Finding]:
    """None ends a wait: a password may be on its way to the database, a name to DNS, and a replica to its rebuild."""
    resources = resources_of(snapshot)
    all_is_well = bool(resources) and all(resource.is_well and not resource.signs for resource in resources)
    for source in snapshot.logs:
        pod = snapshot.get(ref := Ref("Pod", source.namespace, source.pod))
        if not pod or is_operator(snapshot, pod):
            continue
        log = current_log(snapshot, pod, source.container)
        current = [line for line in repeated(log[-60:], snapshot.now) if not has_come_up(snapshot, ref, line)]
        for line in [line for line in current if claims_of(pod) and NO_SPACE.search(line.example)][:1]:
            yield Finding(
                cause="storage.full",
                object=ref,
                summary=f"{ref} has run out of space, and keeps logging: {line.example}",
                evidence=(line.quoted(), f"its claims: {', '.join(claims_of(pod))}"),
                advice="grow the volume, or free space on it",
            )
        if not is_ready(pod):
            continue
        for line in [line for line in current if line.level >= ERROR][:2]:
            yield from behind(snapshot, ref, line.example)
        if HELPER_LABEL not in labels_of(pod):
            is_chosen = logs_were_chosen(snapshot) and not snapshot.knows("Pod", ref.namespace) and not all_is_well
            found = [_of_line(pod, line, all_is_well, is_chosen) for line in current]
            yield from [*filter(None, found), *_said_once(snapshot, ref, log, is_chosen)][:1]


def _of_line(pod: Obj, line: Template, all_is_well: bool, is_chosen: bool) -> Finding | None:
    ref, weight = Ref.of(pod), weight_of(line.example)
    said = _logged(ref, f"keeps logging: {line.example}", line.quoted())
    if REFUSED_LOGIN.search(line.example):
        is_stranger = all_is_well and (line.count < 5 or line.span / line.count > 60)
        advice = "compare the client's user and password with those that the database was given"
        return None if is_stranger else replace(said, cause="container.login-refused", advice=advice)
    if CANNOT_RESOLVE.search(line.example) and not all_is_well:
        is_own_name = f"{ref.name}.{dig(pod, 'spec.subdomain', '')}" in line.example
        return replace(
            said,
            cause="container.name-unresolved",
            summary=f"{ref} is Ready, but keeps looking up {'its own' if is_own_name else 'a'} name, in vain",
            advice="try that name from the pod; busybox's nslookup skips the search path, and needs it in full",
            depth=Depth.LIKELY if is_own_name else Depth.SYMPTOM,
        )
    is_own = line.level >= (ERROR if is_chosen else FATAL) or _OWN_WORK.search(line.example)
    has_lasted = line.span >= 30 or not line.last  # a failover brings a short burst
    return said if is_own and has_lasted and weight > Weight.VAGUE else None


def _said_once(snapshot: Snapshot, ref: Ref, log: Sequence[Entry], is_chosen: bool) -> Iterator[Finding]:
    if alarms := [line for line in uncleared(log) if snapshot.now - (line.first or 0) >= 30]:
        yield _logged(ref, f"has not cleared this: {alarms[0].example}", *(line.quoted() for line in alarms[:3]))
    # A log may well end on one error. Somebody has picked this one out, and it ends on a run of them.
    run = [entry for entry in log[-REPEATS:] if entry.level >= ERROR and weight_of(entry.message) > Weight.ROUTINE]
    if is_chosen and len(run) == REPEATS and snapshot.now - (run[-1].time or snapshot.now) <= _LATELY:
        words = [entry.message for entry in last_words(log)]
        yield replace(_logged(ref, f"its log ends in errors: {words[0]}", *words[1:]), depth=Depth.SYMPTOM)


def _logged(ref: Ref, what: str, *evidence: str) -> Finding:
    summary = f"{ref} is Ready, but {what}"
    return Finding(cause="container.log-error", object=ref, summary=summary, evidence=evidence, depth=Depth.LIKELY)
