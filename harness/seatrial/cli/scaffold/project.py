"""The files of a first suite."""

import importlib.metadata
import json
import re
from collections.abc import Sequence
from pathlib import Path

import jinja2

from seatrial.model.errors import UsageError
from seatrial.operators import SHIPPED


def render(template: str, **values: object) -> str:
    """With other brackets than Jinja's own, which GitHub's workflows use too."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    environment.filters["python"] = json.dumps
    return environment.get_template(f"{template}.jinja").render(values)


def project_files(
    folder: Path, operator: str, skeleton: dict[Path, str] | None, extras: Sequence[str]
) -> dict[Path, str]:
    files = skeleton or {folder / f"test_{operator}.py": render("suite.py", profile=SHIPPED[operator])}
    if extras:
        if not re.fullmatch(r"[\w.][\w./-]*", str(folder)):
            raise UsageError(f"--{extras[0]} needs a folder whose path has only letters, digits and ./_-: {folder}")
        files[folder / "requirements.txt"] = _requirement() + "\n"
    makefile = next(filter(Path.exists, map(Path, ("GNUmakefile", "makefile"))), Path("Makefile"))
    has_own = makefile.exists() and makefile.read_text(errors="replace") != render("make", folder=folder)
    places = {
        "make": Path("seatrial.mk") if has_own else makefile,
        "tox": Path("tox.ini"),
        "nightly": Path(".github/workflows/seatrial-nightly.yml"),
    }
    return files | {places[extra]: render(extra, folder=folder) for extra in extras}


def _requirement() -> str:
    """Names the place that this copy came from, since a package of the same name elsewhere may be a stranger's."""
    distribution = importlib.metadata.distribution("pytest-seatrial")
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        url = origin["url"].replace("file:///", "file://localhost/")  # pip before 24.1 refuses one with no host
        return f"pytest-seatrial @ {vcs['vcs']}+{url}@{vcs['commit_id']}"
    return f"pytest-seatrial @ {origin['url']}" if origin else f"pytest-seatrial=={distribution.version}"
