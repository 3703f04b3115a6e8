"""flakes, repeat, report and summary."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from seatrial.flakes import render
from seatrial.flakes.history import open_history
from seatrial.flakes.results import read_all, read_runs
from seatrial.flakes.verdicts import Summary, summarise
from seatrial.model.errors import UsageError
from seatrial.model.settings import Settings
from seatrial.provision.providers.records import ClusterRecord
from seatrial.report.page import build_page
from seatrial.report.summary import as_markdown

_PYTEST_GAVE_UP = (2, 3, 4, 5)


def flakes(options: argparse.Namespace) -> None:
    if not options.runs and not (options.history and options.history.exists()):
        raise UsageError(
            "Name folders of Allure results or files of JUnit XML, or --history with a file that holds some."
        )
    summary = _summary_of(options.runs, options.history)
    if not summary.runs:
        raise UsageError(
            "There is no readable Allure result (*-result.json) or JUnit XML. Run pytest with --alluredir."
        )
    if options.format == "json":
        print(json.dumps(render.as_json(summary), indent=1))
    else:
        print(render.as_markdown(summary) if options.format == "markdown" else render.as_text(summary))


def repeat(options: argparse.Namespace) -> int:
    """Each time is a pytest run of its own, so that nothing but the cluster carries over."""
    if options.times < 1 or not options.pytest:
        raise UsageError("Write: seatrial repeat N TEST [more pytest arguments], with N at least 1.")
    folder = _reports_of(options.pytest) / "repeats" / time.strftime("%Y%m%d-%H%M%S")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Name another with --seatrial-reports.") from None
    existing = {record.name for record in ClusterRecord.all()}
    has_failed = False  # a run that was killed leaves no result to say so
    try:
        for number in range(1, options.times + 1):
            began, log = time.monotonic(), folder / f"{number}.log"
            code = _run_pytest([*options.pytest, "--seatrial-keep", f"--alluredir={folder / str(number)}"], number, log)
            if code in _PYTEST_GAVE_UP:
                raise UsageError(f"pytest could not run that:\n{log.read_text().strip()[-1500:]}")
            has_failed |= code != 0
            outcome = f"FAILED, see {log}" if code else "passed"
            print(f"{number} of {options.times}: {outcome} ({time.monotonic() - began:.0f} s)", flush=True)
    finally:
        made = [
            r.name for r in ClusterRecord.all() if r.kept and r.name not in existing and f" {r.name} " in _logs(folder)
        ]
        if made and not any(argument.startswith("--seatrial-keep") for argument in options.pytest):
            subprocess.run([sys.executable, "-m", "seatrial", "down", *made], check=False)
    summary = _summary_of([folder], None)
    for test in summary.tests:
        print(f"\n{test.name}\n  {render.describe_rate(test.judgement)}")
        print("".join(f"  {judged.failures}x {text}\n" for text, judged in test.signatures.items()), end="")
    for name in summary.unjudged:
        print(f"\n{name}\n  never passed or failed")
    for incident in summary.infrastructure:
        print(f"Not counted: {incident.signature} in {incident.run.label}")
    return int(has_failed or any(test.judgement.failures for test in summary.tests) or bool(summary.infrastructure))


def report(options: argparse.Namespace) -> None:
    build_page(options.results, options.output, options.history)
    for folder in options.results:  # the generator drops a truncated result without a word
        read_runs(folder, _warn)
    print(f"Open {options.output} in a browser.")


def summarise_run(options: argparse.Namespace) -> None:
    print(as_markdown(options.results))


def _summary_of(folders: Sequence[Path], history_file: Path | None) -> Summary:
    for folder in folders:  # before the history is touched
        if not folder.exists():
            raise UsageError(f"There is no {folder}. Name the folder that pytest's --alluredir wrote, or JUnit XML.")
    with open_history(history_file) as history:
        for run in read_all(folders, _warn):
            history.add(run)
        return summarise(history)


def _reports_of(arguments: Sequence[str]) -> Path:
    """Asks pytest, which knows the ini file and PYTEST_ADDOPTS, and stops it before it loads the project's code."""
    import pytest

    class Found(Exception):
        pass

    class Question:
        @pytest.hookimpl(tryfirst=True)
        def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
            given, in_ini = early_config.known_args_namespace.seatrial_reports, early_config.getini("seatrial_reports")
            base = early_config.inipath.parent if in_ini and not given and early_config.inipath else Path()
            raise Found(base / Path(given or in_ini or Settings.reports).expanduser())

    try:
        pytest.main(list(arguments), [Question()])
    except Found as found:
        return Path(found.args[0])
    raise UsageError("pytest could not run that.")


def _warn(text: str) -> None:
    print(f"seatrial: {text}", file=sys.stderr)


def _run_pytest(arguments: Sequence[str], number: int, log: Path) -> int:
    command = [sys.executable, "-m", "pytest", *arguments]
    with (
        log.open("w") as output,
        subprocess.Popen(
            command, stdout=output, stderr=output, env=os.environ | {"SEATRIAL_BUILD": f"repeat {number}"}
        ) as child,
    ):
        try:
            return child.wait()
        except KeyboardInterrupt:
            child.terminate()
            child.wait()  # it heals the cluster first
            raise


def _logs(folder: Path) -> str:
    return "".join(log.read_text(errors="replace") for log in folder.glob("*.log"))
