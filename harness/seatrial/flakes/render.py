"""A summary for the terminal, for a job summary in Markdown, and as JSON."""

from collections import Counter
from collections.abc import Iterator

from seatrial.diagnose.screen import printable
from seatrial.flakes.history import Run
from seatrial.flakes.verdicts import ORDER, CreepingWait, Judgement, Summary
from seatrial.model.wording import counted
from seatrial.report.markdown import escaped

_LATEST_INCIDENTS = 10


def as_text(summary: Summary) -> str:
    lines = [_headline(summary)]
    for title, rows in _sections(summary):
        lines += ["", title]
        for first, *rest in rows:
            lines += [f"  {first}", *(f"      {line}" for cell in rest for line in cell.split("\n"))]
    return printable("\n".join(lines))


def as_markdown(summary: Summary) -> str:
    lines = [f"## {escaped(_headline(summary))}"]
    for title, rows in _sections(summary):
        lines += ["", f"### {title}", "", "| what | when | why |", "|---|---|---|"]
        lines += ["| " + " | ".join(escaped(cell).replace("\n", "<br>") for cell in row) + " |" for row in rows]
    return printable("\n".join(lines))


def as_json(summary: Summary) -> dict[str, object]:
    def judged(judgement: Judgement) -> dict[str, object]:
        since = judgement.since and {"run": judgement.since.label, "commit": judgement.since.commit}
        return {
            "verdict": judgement.verdict,
            "failures": judgement.failures,
            "runs": judgement.runs,
            "rate": judgement.rate,
            "interval": [round(end, 4) for end in judgement.interval],
            "since": since,
        }

    return {
        "runs": [{"run": run.label, "commit": run.commit} for run in summary.runs],
        "tests": [
            {"name": test.name, **judged(test.judgement)}
            | {"signatures": [{"signature": text, **judged(judgement)} for text, judgement in test.signatures.items()]}
            for test in summary.tests
        ],
        "infrastructure": [
            {"run": i.run.label, "signature": i.signature, "tests": i.tests} for i in summary.infrastructure
        ],
        "creeping_waits": [wait._asdict() for wait in summary.creeping],
        "not_judged": summary.unjudged,
    }


def describe_rate(judgement: Judgement) -> str:
    low, high = judgement.interval
    rate = f"{judgement.rate:.0%} (95% interval {low:.0%} to {high:.0%})"
    return f"failed in {judgement.failures} of {counted(judgement.runs, 'run')}: {rate}"


def _headline(summary: Summary) -> str:
    counts = Counter(test.judgement.verdict for test in summary.tests)
    parts = [f"{counts[verdict]} {verdict}" for verdict in ORDER if counts[verdict]]
    if summary.unjudged:
        parts.append(f"{len(summary.unjudged)} not judged (only skipped, or hit by the infrastructure)")
    if summary.infrastructure:
        parts.append(f"{len(summary.infrastructure)} infrastructure failure(s)")
    tests = len(summary.tests) + len(summary.unjudged)
    return f"{len(summary.runs)} run(s), {tests} test(s): {', '.join(parts) or 'nothing to judge'}"


def _sections(summary: Summary) -> Iterator[tuple[str, list[tuple[str, str, str]]]]:
    for verdict in ORDER[:-1]:
        rows = [
            (
                test.name,
                _state(test.judgement),
                "\n".join(f"{text}: {j.verdict}, {j.failures}x" for text, j in test.signatures.items()),
            )
            for test in summary.tests
            if test.judgement.verdict == verdict
        ]
        if rows:
            yield verdict.capitalize(), rows
    if incidents := summary.infrastructure[-_LATEST_INCIDENTS:]:
        rows = [
            (i.signature, f"in {_run(i.run)}", f"hit {', '.join(i.tests[:3])}{', ...' if i.tests[3:] else ''}")
            for i in incidents
        ]
        yield "Infrastructure (not counted against any test)", rows
    if summary.creeping:
        yield "Waits that near their timeout", [(wait.test, wait.title, _duration(wait)) for wait in summary.creeping]


def _duration(wait: CreepingWait) -> str:
    growth = f", up from {wait.before:.0f} s" if round(wait.now) > round(wait.before) else ""
    return f"takes {wait.now:.0f} s of {wait.timeout:.0f} s{growth}"


def _state(judgement: Judgement) -> str:
    lead = {"new": "first failed in", "broken": "failing since", "flaky": "first seen in", "fixed": "passing since"}
    return f"{lead[judgement.verdict]} {_run(judgement.since)}; {describe_rate(judgement)}" if judgement.since else ""


def _run(run: Run) -> str:
    return f"run {run.label}" + (f" (commit {run.commit[:10]})" if run.commit else "")
