"""A few lines that somebody quotes in a report are its subject, though no rule finds an error in them."""

from collections.abc import Collection

from seatrial.diagnose.clues import most_telling
from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.logs import INFO, SOUNDS_BAD, WARNING, fold
from seatrial.diagnose.operator_logs import operator_logs
from seatrial.diagnose.passages import EXCERPT, since_alive
from seatrial.model.snapshot import Snapshot


def quoted_troubles(snapshot: Snapshot, titles: Collection[str]) -> list[Finding]:
    """The worst that each of these logs says after its last sign of life."""
    findings = []
    for ref, log in operator_logs(snapshot):
        if ref.name in titles and not snapshot.get(ref) and len(log) <= EXCERPT:
            said = most_telling(fold(since_alive(log), INFO))
            lines = [
                line for line in said if line.level >= WARNING or (line.count > 1 and SOUNDS_BAD.search(line.example))
            ]
            lines.sort(key=lambda line: -line.level)
            if lines:
                findings.append(
                    Finding(
                        cause="operator.log-error",
                        object=ref,
                        summary=f"{ref} says: {lines[0].example}",
                        evidence=tuple(line.quoted() for line in lines[:3]),
                        chain=(ref,),
                        depth=Depth.SYMPTOM,
                    )
                )
    return findings
