"""The checks that failed in a recorded test, as findings. No object, event or log shows a lost write."""

from seatrial.diagnose.findings import Depth, Finding
from seatrial.model.objects import Ref, dig
from seatrial.observe.record import files
from seatrial.observe.record.playback import Recording


def failed_checks(recording: Recording, subject: Ref | None) -> list[Finding]:
    findings = []
    for step in recording.records(files.STEPS):
        if dig(step, "details.check") == "failed":
            summary, *evidence = dig(step, "details.lines") or [step["text"].removeprefix("failed: ")]
            findings.append(
                Finding(
                    cause=dig(step, "details.cause", "broken-promise"),
                    object=subject or Ref("Namespace", "", recording.header["namespace"]),
                    summary=summary,
                    evidence=tuple(evidence),
                    # What else is wrong at the end may be the reason for a lesser failure, but hardly for damage.
                    depth=Depth.ROOT if dig(step, "details.is_damage", True) else Depth.LIKELY,
                )
            )
    return list(dict.fromkeys(findings))
