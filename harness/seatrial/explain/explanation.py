"""A diagnosis without a test: from a recording, a dump, pasted text, a log, or a live namespace."""

import dataclasses
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from seatrial.diagnose.diagnosis import diagnose
from seatrial.diagnose.findings import Finding, Rule
from seatrial.explain.dumps import File, Files, documents_of
from seatrial.explain.known_rules import known_rules
from seatrial.explain.quoted import with_quotes
from seatrial.explain.recorded_checks import failed_checks
from seatrial.explain.text.gaps import Gap, gaps_of
from seatrial.explain.text.quotes import Quote
from seatrial.explain.text.reader import Reader
from seatrial.explain.text.sketches import Detail
from seatrial.model.errors import UsageError
from seatrial.model.objects import Ref
from seatrial.model.snapshot import Snapshot
from seatrial.model.wording import counted
from seatrial.observe.record import files
from seatrial.observe.record.course import course_of
from seatrial.observe.record.playback import Recording, is_part_of_recording
from seatrial.observe.record.redaction import Redactor


@dataclasses.dataclass(frozen=True)
class Explanation:
    snapshot: Snapshot
    findings: list[Finding]
    warnings: list[str]
    """What is damaged, and the rules that failed."""
    passed_over: list[str]
    gaps: list[Gap]
    course: Sequence[str] = ()
    """Of a recording: what is new since the database was last ready, and what the test did."""


def explain_paths(paths: Sequence[str], rules: Sequence[Rule] = ()) -> Explanation:
    if len(paths) == 1 and (Path(paths[0]) / files.HEADER).is_file():
        return _explain_recording(Path(paths[0]), paths[0], rules)
    if recordings := [
        found.parent for path in paths if Path(path).is_dir() for found in Path(path).rglob(files.HEADER)
    ]:
        raise UsageError(f"That holds {counted(len(recordings), 'recording')}. Name one, such as {recordings[0]}.")
    reader, recorded, binary = Reader(documents_of), [], []
    for file in _files_of(paths, reader):
        if file.text is None:
            binary.append(file.name)
        elif is_part_of_recording(file.name):
            recorded.append(file)
        else:
            reader.add(file.name, file.text, file.modified)
    if any(Path(file.name).name == files.HEADER for file in recorded):
        return _explain_packed_recording(recorded, paths, rules, reader.damaged)
    passed_over = [*reader.passed_over, *binary, *(file.name for file in recorded)]
    if reader.has_read:
        snapshot, details, quotes = reader.reading()
        return explain_snapshot(
            snapshot, None, rules, reader.damaged, passed_over=passed_over, details=details, quotes=quotes
        )
    if reader.damaged:
        raise UsageError(reader.damaged[0])
    if len(binary) == len(passed_over) == 1:
        raise UsageError(f"{binary[0]} is not text, an archive or a folder.")
    raise UsageError(
        f"{', '.join(map(_title, paths[:3]))} {'hold' if paths[1:] else 'holds'} no Kubernetes object, event or log "
        "line. Give the output of kubectl describe, get, events or logs; "
        "in YAML or JSON, each object needs a kind and a metadata.name."
    )


def explain_snapshot(
    snapshot: Snapshot,
    subject: Ref | None,
    rules: Sequence[Rule],
    warnings: Sequence[str] = (),
    *,
    passed_over: Sequence[str] = (),
    details: Mapping[Ref, Detail] | None = None,
    quotes: Sequence[Quote] | None = None,
) -> Explanation:
    redactor, problems = Redactor(), list(warnings)
    rows = {ref for ref, detail in (details or {}).items() if detail < Detail.DESCRIPTION}
    shown = set(map(Ref.of, snapshot.objects)) - rows
    # What the user looked at closely, if the input also has mere rows: those come with any table.
    asked = shown | (rows & {Ref("Pod", it.namespace, it.pod) for it in snapshot.logs}) if rows else set()
    found = diagnose(snapshot, subject, (*rules, *known_rules(snapshot)), asked_about=asked, on_error=problems.append)
    found = found if quotes is None else with_quotes(snapshot, found, quotes, shown)
    gaps = [] if details is None else gaps_of(snapshot, details, found)
    safe, findings = redactor.shown(snapshot, found)
    gaps = [gap._replace(what=redactor.text(gap.what), command=redactor.text(gap.command)) for gap in gaps]
    said = [[redactor.text(text) for text in dict.fromkeys(texts)] for texts in (problems, passed_over)]
    return Explanation(safe, findings, said[0], said[1], gaps)


def _title(path: str) -> str:
    return "standard input" if path == "-" else path


def _files_of(paths: Sequence[str], reader: Reader) -> Iterator[File]:
    for path in paths:
        found = Files(_title(path), reader.damaged.append)
        # Two paths can hold files of one name.
        yield from (
            found.of_stream(sys.stdin.buffer) if path == "-" else found.of_path(Path(path), path if paths[1:] else "")
        )


def _explain_packed_recording(
    parts: Sequence[File], paths: Sequence[str], rules: Sequence[Rule], damaged: Sequence[str]
) -> Explanation:
    folders = [Path(file.name).parent for file in parts if Path(file.name).name == files.HEADER]
    if folders[1:] or paths[1:]:
        raise UsageError(
            f"That holds {counted(len(folders), 'recording')}. Unpack it and name one alone, such as {folders[0]}."
        )
    with tempfile.TemporaryDirectory(prefix="seatrial-") as scratch:
        for file in parts:
            if Path(file.name).parent == folders[0]:
                (Path(scratch) / Path(file.name).name).write_text(file.text or "", encoding="utf-8", newline="")
        try:
            return _explain_recording(Path(scratch), _title(paths[0]), rules, damaged)
        except UsageError as error:
            raise UsageError(str(error).replace(scratch, _title(paths[0]))) from None


def _explain_recording(folder: Path, title: str, rules: Sequence[Rule], damaged: Sequence[str] = ()) -> Explanation:
    try:
        recording = Recording(folder)
        snapshot, subject = recording.snapshot()
        problems = [f"{title} is a damaged recording: {damage}."] if (damage := "; ".join(recording.damage())) else []
        if problems and not (snapshot.objects or snapshot.events or snapshot.logs):
            raise UsageError(problems[0])
        checks = failed_checks(recording, subject)
        result = explain_snapshot(snapshot, subject, [lambda _: checks, *rules], [*damaged, *problems])
        return dataclasses.replace(result, course=course_of(recording, result.snapshot, subject))
    except (TypeError, ValueError, AttributeError) as error:
        raise UsageError(f"{title} is a damaged recording: {error}.") from None
