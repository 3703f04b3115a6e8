"""A diagnosis without a test: from a recording, a dump, a log, or a live namespace."""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path

from seatrial.diagnose.diagnosis import diagnose
from seatrial.diagnose.findings import Finding, Rule
from seatrial.diagnose.logs import entries
from seatrial.model.errors import UsageError
from seatrial.model.objects import Ref
from seatrial.model.snapshot import Snapshot
from seatrial.profiles.known_rules import KNOWN_RULES
from seatrial.record import files
from seatrial.record.dumps import Dump, files_of, files_of_stream
from seatrial.record.playback import Recording
from seatrial.record.redaction import Redactor


@dataclasses.dataclass(frozen=True)
class Explanation:
    snapshot: Snapshot
    findings: list[Finding]
    warnings: list[str]


def explain_paths(paths: Sequence[str], rules: Sequence[Rule] = ()) -> Explanation:
    if len(paths) == 1 and (Path(paths[0]) / files.HEADER).is_file():
        try:
            return explain_snapshot(*Recording(Path(paths[0])).snapshot(), rules)
        except (TypeError, ValueError, AttributeError) as error:
            raise UsageError(f"{paths[0]} is a damaged recording: {error}.") from None
    if recordings := [
        found.parent for path in paths if Path(path).is_dir() for found in Path(path).rglob(files.HEADER)
    ]:
        raise UsageError(f"That holds {len(recordings)} recording(s). Name one, such as {recordings[0]}.")
    dump = Dump()
    for path in paths:
        listed = list(files_of_stream(sys.stdin.buffer) if path == "-" else files_of(Path(path)))
        alone = len(listed) == 1 and not Path(path).is_dir()
        while listed:
            dump.add(listed.pop(0), alone=alone)
    rough = dump.snapshot(paths[0])
    # klog lines have no year, so they can only be read against the other times.
    log_times = (entry.time or 0 for lines in rough.logs.values() for entry in entries(lines[-5:], rough.now))
    limit = rough.now + 3000 if rough.objects else float("inf")  # beyond that, the log is in another time zone
    snapshot = dump.snapshot(paths[0], max((moment for moment in log_times if moment < limit), default=0))
    return explain_snapshot(snapshot, None, rules, dump.skipped)


def explain_snapshot(
    snapshot: Snapshot, subject: Ref | None, rules: Sequence[Rule], warnings: Sequence[str] = ()
) -> Explanation:
    redactor, problems = Redactor(), list(warnings)
    for obj in sorted(snapshot.objects, key=lambda obj: obj["kind"] != "Secret"):
        redactor.learn(obj)
    safe = redactor.snapshot(snapshot)
    findings = diagnose(safe, subject, (*rules, *KNOWN_RULES), on_error=problems.append)
    return Explanation(safe, findings, [redactor.text(problem) for problem in problems])
