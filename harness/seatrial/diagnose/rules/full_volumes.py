"""Pods that keep running on a full volume. One that crashes on it is in `running`."""

import re
from collections.abc import Iterator

from seatrial.diagnose.clues import goes_on
from seatrial.diagnose.findings import Finding
from seatrial.diagnose.logs import INFO, fold
from seatrial.diagnose.operator_logs import current_log
from seatrial.model.objects import Ref
from seatrial.model.pods import claims_of
from seatrial.model.snapshot import Snapshot

_NO_SPACE = re.compile(r"no space left|disk (is )?full", re.I)


def out_of_space(snapshot: Snapshot) -> Iterator[Finding]:
    """This ends no wait: a database may free space by itself, or the operator may grow the volume."""
    for source in snapshot.logs:
        pod = snapshot.get(ref := Ref("Pod", source.namespace, source.pod))
        if not pod or not claims_of(pod):
            continue
        log = current_log(snapshot, pod, source.container, 60)
        if not any(_NO_SPACE.search(entry.message) for entry in log):
            continue
        for line in fold(log, INFO):
            if _NO_SPACE.search(line.example) and goes_on(line, log, snapshot.now):
                yield Finding(
                    cause="storage.full",
                    object=ref,
                    summary=f"{ref} has run out of space, and keeps logging: {line.example}",
                    evidence=(line.quoted(), f"its claims: {', '.join(claims_of(pod))}"),
                    advice="grow the volume, or free space on it",
                )
                break
