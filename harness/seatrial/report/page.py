"""Builds one self-contained page with Allure's own generator."""

import json
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from seatrial.host import process
from seatrial.host.documents import read_text
from seatrial.host.locks import filled_once
from seatrial.host.places import cache_folder
from seatrial.host.stored import fingerprint, write_atomically
from seatrial.model.errors import InfrastructureError, UsageError
from seatrial.model.objects import Obj
from seatrial.report.categories import CATEGORIES
from seatrial.report.timeline import allure_additions

ALLURE_VERSION = "3.18.0"
_OLDEST_NODE = 20
_RUNS_IN_HISTORY = 30
_ENVIRONMENT = "environment.properties"
# The generator has no switch for this.
_ANALYTICS = re.compile(
    r'<script async src="https://www\.googletagmanager\.com[^>]*></script>\s*<script>.*?</script>', re.S
)


def folders_of(results: Sequence[Path]) -> list[Path]:
    """One for each shard."""
    folders = sorted({file.parent for folder in results for file in folder.rglob("*-result.json")})
    if not folders:
        raise UsageError(
            f"There are no Allure results in {', '.join(map(str, results))}. Run pytest with --alluredir first."
        )
    return folders


def build_page(results: Sequence[Path], output: Path, history: Path) -> None:
    folders = folders_of(results)
    run_id = fingerprint(sorted(file.name for folder in folders for file in folder.glob("*-result.json")))
    earlier = [entry for entry in _read_history(history) if entry.get("seatrialRun") != run_id]
    generator = _generator()
    with tempfile.TemporaryDirectory(prefix="seatrial-") as scratch:
        work = Path(scratch)
        _write_history(work / "history.jsonl", earlier)
        (work / "allurerc.json").write_text(json.dumps(_config(work)))
        for folder in folders:
            shutil.copytree(folder, work / "results", dirs_exist_ok=True)
        (work / "results" / _ENVIRONMENT).write_text(_merged_environment(folders), encoding="utf-8")
        process.run([generator, "generate", "results", "--config=allurerc.json"], cwd=work, timeout=900)
        page = _ANALYTICS.sub("", (work / "out/index.html").read_text(encoding="utf-8"))
        if 'src="https://www.googletagmanager' in page:
            raise InfrastructureError("Allure's page still carries its analytics tag, so it was not written.")
        write_atomically(output, page.replace("</head>", f"{allure_additions()}</head>", 1))
        # Marked, so that building the same run's page twice does not count the run twice.
        latest = _read_history(work / "history.jsonl")[-1] | {"seatrialRun": run_id}
        _write_history(history, [*earlier[-_RUNS_IN_HISTORY:], latest])


def _read_history(path: Path) -> list[Obj]:
    """The file is about to be replaced, so anything that is not a history is refused."""
    try:
        entries = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()] if path.exists() else []
        if all(isinstance(entry, dict) and "testResults" in entry for entry in entries):
            return entries
    except (ValueError, RecursionError):
        pass
    raise UsageError(f"{path} is damaged, or is not a history of Allure 3. Move it away, or name another file.")


def _write_history(path: Path, entries: Sequence[Obj]) -> None:
    write_atomically(path, "".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries))


def _merged_environment(folders: Sequence[Path]) -> str:
    """Every shard's values: otherwise the page would name the last shard's Kubernetes as the only one."""
    values: dict[str, set[str]] = defaultdict(set)
    for file in filter(Path.is_file, (folder / _ENVIRONMENT for folder in folders)):
        for key, value in re.findall(r"^([^#!=\n][^=\n]*)=(.*)$", read_text(file), re.M):
            values[key.strip()].add(value.strip())
    return "".join(f"{key}={', '.join(sorted(found))}\n" for key, found in values.items())


def _config(work: Path) -> dict[str, object]:
    """Allure 3's default page ignores categories.json, so the same categories go in here."""
    by_cause = {"groupBy": [{"label": "cause"}], "groupByMessage": False, "expand": True}
    rules: list[dict[str, object]] = [
        {
            "name": "Flaky: passed on a rerun",
            "matchers": {"statuses": ["passed"], "flaky": True},
            "groupByMessage": False,
            "expand": True,
        }
    ]
    rules += [
        {"name": c.name, "matchers": {"statuses": c.statuses, "message": f"{c.message_pattern}$"}} | by_cause
        for c in CATEGORIES
    ]
    return {
        "name": "seatrial",
        "output": str(work / "out"),
        "historyPath": str(work / "history.jsonl"),
        "categories": {"rules": rules},
        "plugins": {"awesome": {"options": {"singleFile": True, "groupBy": ["feature"], "reportLanguage": "en"}}},
    }


def _generator() -> Path:
    major = re.search(r"\d+", process.run(["node", "--version"], timeout=30)) if shutil.which("node") else None
    if not major or int(major[0]) < _OLDEST_NODE or not shutil.which("npm"):
        raise UsageError(
            f"Allure's generator needs Node.js {_OLDEST_NODE} or newer, with npm: install it, and run this again.\n"
            "The results are also valid for Allure 2: allure generate --single-file RESULTS"
        )

    def install(folder: Path) -> None:
        options = ["--no-audit", "--no-fund", "--ignore-scripts", f"--prefix={folder}"]
        process.run(["npm", "install", *options, f"allure@{ALLURE_VERSION}"], timeout=900)

    return filled_once(cache_folder() / "tools" / f"allure-{ALLURE_VERSION}", install) / "node_modules/.bin/allure"
