"""explain."""

import argparse
import contextlib
import json
import sys
from collections.abc import Iterator, Sequence

from seatrial.diagnose.clues import most_telling
from seatrial.diagnose.findings import Finding, Rule
from seatrial.diagnose.logs import fold
from seatrial.diagnose.operator_logs import logs_were_chosen, operator_logs
from seatrial.diagnose.passages import Weight, weight_of
from seatrial.diagnose.screen import course_leads, event_lines, finding_lines, fit, printable
from seatrial.explain.explanation import Explanation, explain_paths, explain_snapshot
from seatrial.model.errors import InfrastructureError, UsageError
from seatrial.model.snapshot import Snapshot
from seatrial.model.wording import counted
from seatrial.session.profiles import load_profile

_NAMED = 8


def explain(options: argparse.Namespace) -> None:
    if bool(options.paths) == bool(options.namespace):
        raise UsageError("Give explain either a PATH, or --namespace for a live cluster.")
    rules: Sequence[Rule] = ()
    if options.profile:
        rules = getattr(load_profile(options.profile), "rules", ())
    try:
        result = explain_paths(options.paths, rules) if options.paths else _live(options, rules)
    except (UsageError, InfrastructureError) as error:
        raise UsageError(" ".join(printable(str(error)).split())) from None
    for warning in result.warnings:
        print(f"seatrial: {printable(warning)}", file=sys.stderr)
    print(json.dumps(_result_as_json(result), indent=1) if options.json else "\n".join(_lines(result)))


def _lines(result: Explanation) -> Iterator[str]:
    snapshot = result.snapshot
    read = (
        f"{counted(len(snapshot.objects), 'object')}, {counted(len(snapshot.events), 'event')} "
        f"and {counted(len(snapshot.logs), 'log')}"
    )
    if result.course and course_leads(result.findings):
        yield from (*(fit(line, 400) for line in result.course), "")
    if result.findings:
        yield from finding_lines(result.findings, in_full=4, in_brief=8)
    elif errors := _errors_of_bare_logs(snapshot):
        yield "Cause unknown: these errors were logged, but nothing shows that they go on."
        yield from (f"  {printable(line)[:400]}" for line in errors[:_NAMED])
    elif result.warnings or result.passed_over:
        yield "Cause unknown: seatrial sees nothing wrong in what it read, but it did not read everything."
    else:
        yield (
            f"No finding: nothing that seatrial recognises is wrong in {read}. "
            "If something is stuck, its cause is unknown."
        )
    if result.course and not course_leads(result.findings):
        yield from ("", *(fit(line, 400) for line in result.course))
    if result.gaps:
        yield "\nNot in the input, and may tell more"
        yield from (printable(f"  {gap.what}: {gap.command}") for gap in result.gaps)
    # With no finding, warnings are history, unless the input holds nothing else.
    warnings = (
        event for event in snapshot.events if event.warning and (result.findings or not snapshot.get(event.about))
    )
    if (result.findings or result.gaps) and (events := event_lines(warnings)[:10]):
        yield "\nWarning events (repeats folded)"
        yield from (f"  {printable(line)[:220]}" for line in events)
    if result.warnings or result.passed_over:
        named = "; ".join(result.passed_over[:_NAMED]) + (
            f"; and {len(result.passed_over) - _NAMED} more" if result.passed_over[_NAMED:] else ""
        )
        yield printable(f"\nRead {read}." + (f" Passed over: {named}." if named else ""))


def _errors_of_bare_logs(snapshot: Snapshot) -> list[str]:
    """A pod's state tells whether its errors are over. A log without a pod has nothing to tell that.

    Any bundle has errors in some of its logs, so those are not listed.
    """
    bare = (
        (ref, parsed) for ref, parsed in operator_logs(snapshot) if not snapshot.get(ref) and logs_were_chosen(snapshot)
    )
    found = [(ref, line) for ref, parsed in bare for line in most_telling(fold(parsed))[:3]]
    return [f"{ref.name}: {line.quoted()}" for ref, line in found if weight_of(line.example) > Weight.ROUTINE]


def _live(options: argparse.Namespace, rules: Sequence[Rule]) -> Explanation:
    from seatrial.explain import live  # the clients are slow to import, and files need none

    with contextlib.closing(live.connect(options.kubeconfig or "", options.context or "")) as kube:
        snapshot, unread = live.read_live(kube, options.namespace)
    return explain_snapshot(snapshot, None, rules, passed_over=unread)


def _result_as_json(result: Explanation) -> dict[str, object]:
    snapshot = result.snapshot
    return {
        "findings": [_as_json(finding) for finding in result.findings],
        "missing": [{"what": gap.what, "command": gap.command} for gap in result.gaps],
        "read": {"objects": len(snapshot.objects), "events": len(snapshot.events), "logs": len(snapshot.logs)},
        "passed_over": result.passed_over,
    }


def _as_json(finding: Finding) -> dict[str, object]:
    return {
        "object": finding.object._asdict(),
        "cause": finding.cause,
        "summary": finding.summary,
        "evidence": list(finding.evidence),
        "chain": [str(ref) for ref in finding.chain],
        "advice": finding.advice,
        "depth": finding.depth.name.lower(),
        "infrastructure": finding.infrastructure,
    }
