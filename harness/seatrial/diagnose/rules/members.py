"""Pods that are Ready, and whose own log says that they do not work."""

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

_REFUSED_LOGIN = re.compile(
    r"authentication failed|failed (to )?authenticat|access denied for user|login failed|no pg_hba\.conf entry|"
    r"WRONGPASS|NOAUTH|invalid (username|password|credentials)|bad credentials|password (is|are) incorrect",
    re.I,
)
_NO_SUCH_NAME = re.compile(
    r"no such host|can't find \S+: |NXDOMAIN|(not|n't|unable to|failed to) resolve|translate host name|bad address|"
    r"UnknownHost|name or service not known|nslookup .*failed",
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
        if HELPER_LABEL in labels_of(pod):
            continue
        suspects = [e for e in log if _REFUSED_LOGIN.search(e.message) or _NO_SUCH_NAME.search(e.message)]
        for template in fold(log, INFO) if suspects else ():
            if goes_on(template, log, snapshot.now) and (finding := _of_line(pod, template, all_is_well)):
                yield finding
                break


def _of_line(pod: Obj, line: Template, all_is_well: bool) -> Finding | None:
    """Neither ends a wait: a password may be on its way to the database, and a name to DNS."""
    ref = Ref.of(pod)
    # A working database also refuses a stranger now and then.
    if _REFUSED_LOGIN.search(line.example) and (not all_is_well or (line.count >= 10 and line.span / line.count <= 15)):
        return Finding(
            cause="container.login-refused",
            object=ref,
            summary=f"{ref} keeps logging a refused login: {line.example}",
            evidence=(line.quoted(),),
            advice="compare the client's user and password with those that the database was given",
            depth=Depth.LIKELY,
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
