"""Pods that are Ready, and whose own log says that they do not work."""

import functools
import re
from collections.abc import Iterator

from seatrial.diagnose.clues import goes_on
from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.logs import INFO, Template, fold
from seatrial.diagnose.operator_logs import current_log, is_operator
from seatrial.diagnose.resources import resources_of
from seatrial.diagnose.rules.addresses import behind, has_come_up
from seatrial.model.marks import HELPER_LABEL
from seatrial.model.objects import Obj, Ref, dig, labels_of
from seatrial.model.pods import is_ready
from seatrial.model.snapshot import Snapshot

REFUSED_LOGIN = re.compile(
    r"authentication failed|failed (to )?authenticat|access denied for user|login failed|no pg_hba\.conf entry|"
    r"WRONGPASS|NOAUTH|invalid (username|password|credentials)|bad credentials|password (is|are) incorrect|"
    r"invalid user ID",
    re.I,
)
_NO_SUCH_NAME = re.compile(
    r"no such host|can't find \S+: |NXDOMAIN|(not|n't|unable to|failed to) resolve|translate host name|bad address|"
    r"UnknownHost|name or service not known|nslookup .*failed",
    re.I,
)
_BROKEN = re.compile(
    r"has already been removed|no space left|disk is full|archive command failed|replication slot \S+ does not exist|"
    r"not in this server's history|fatal error 1236|purged binary logs|too stale to catch up|too many clients|"
    r"too many connections",
    re.I,
)


def complaints(snapshot: Snapshot) -> Iterator[Finding]:
    resources = resources_of(snapshot)
    all_is_well = bool(resources) and all(resource.is_well and not resource.signs for resource in resources)
    for source in snapshot.logs:
        pod = snapshot.get(ref := Ref("Pod", source.namespace, source.pod))
        if not pod or not is_ready(pod) or is_operator(snapshot, pod):
            continue
        log = current_log(snapshot, pod, source.container, 60)
        current = [t for t in fold(log) if goes_on(t, log, snapshot.now) and not has_come_up(snapshot, ref, t)]
        for template in current[:2]:
            yield from behind(snapshot, ref, template.example)
        if HELPER_LABEL in labels_of(pod) or not any(_is_suspect(entry.message) for entry in log[-20:]):
            continue
        for template in fold(log, INFO):  # databases log these at any level
            if goes_on(template, log, snapshot.now) and (finding := _of_line(pod, template, all_is_well)):
                yield finding
                break


@functools.lru_cache(maxsize=20_000)
def _is_suspect(message: str) -> bool:
    return any(pattern.search(message) for pattern in (REFUSED_LOGIN, _NO_SUCH_NAME, _BROKEN))


def _of_line(pod: Obj, line: Template, all_is_well: bool) -> Finding | None:
    """None ends a wait: a password may be on its way to the database, a name to DNS, and a replica to its rebuild."""
    ref = Ref.of(pod)
    # A working database also refuses a stranger now and then.
    if REFUSED_LOGIN.search(line.example) and (not all_is_well or (line.count >= 5 and line.span / line.count <= 60)):
        return Finding(
            cause="container.login-refused",
            object=ref,
            summary=f"{ref} keeps logging a refused login: {line.example}",
            evidence=(line.quoted(),),
            advice="compare the client's user and password with those that the database was given",
            depth=Depth.LIKELY,
        )
    if _BROKEN.search(line.example) and (line.span >= 30 or not line.last):  # a failover brings a short burst
        summary = f"{ref} is Ready, but keeps logging: {line.example}"
        return Finding(
            cause="container.log-error", object=ref, summary=summary, evidence=(line.quoted(),), depth=Depth.LIKELY
        )
    is_own_name = f"{ref.name}.{dig(pod, 'spec.subdomain', '')}" in line.example
    if _NO_SUCH_NAME.search(line.example) and not all_is_well:
        return Finding(
            cause="container.name-unresolved",
            object=ref,
            summary=f"{ref} is Ready, but keeps looking up {'its own' if is_own_name else 'a'} name, in vain",
            evidence=(line.quoted(),),
            advice="try that name from the pod; busybox's nslookup skips the search path, and needs it in full",
            depth=Depth.LIKELY if is_own_name else Depth.SYMPTOM,
        )
    return None
