"""MkDocs hooks. They replace each `<!-- generated: NAME -->` of a page by text from the code, and add the changelog."""

import contextlib
import dataclasses
import inspect
import io
import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from pygments.formatters import HtmlFormatter

import seatrial
from seatrial.cli import _parser
from seatrial.model.settings import Settings, flag_of
from seatrial.plugin import _MARKERS

_ROOT = Path(__file__).parents[2]
_EXPORTS = {name: getattr(seatrial, name) for name in seatrial.__all__}
_LISTED = {
    "tests": "Database Cluster Writes ready has_new_primary has_condition has_field deleted Condition Verdict",
    "profile": "Profile Promises KnownBug Connection SecretKey Spec State Member Helm Manifests Kustomize Installed "
    "same_image",
    "capabilities": "supports capability Backups PointInTimeRecovery Bucket Settings PasswordRotation Switchover "
    "Pausing Demotion Tls Resizing LogVolume Components",
    "diagnosis": "Snapshot Finding Depth Ref",
}
"""In the order of their pages. Any other export goes to the page of its base class, or to the end of "tests"."""
_BY_BASE = {"errors": Exception, "faults": seatrial.Fault, "operators": seatrial.Profile}


def on_files(files: Files, config: MkDocsConfig) -> None:
    changelog = (_ROOT / "CHANGELOG.md").read_text().replace("](docs/", "](")
    files.append(File.generated(config, "changelog.md", content=changelog))
    files.append(File.generated(config, "pygments.css", content=HtmlFormatter().get_style_defs(".highlight")))


def on_page_markdown(markdown: str, **_: Any) -> str:
    return re.sub(r"^<!-- generated: (\w+) ?(\w*) -->$", _generated, markdown, flags=re.M)


def _generated(marker: re.Match[str]) -> str:
    return _api(marker[2]) if marker[1] == "api" else _PARTS[marker[1]]()


def _api(page: str) -> str:
    first = _LISTED.get(page, "").split()
    rest = [name for name in _EXPORTS if _page_of(name) == page and name not in first]
    return "\n".join(map(_entry, first + rest))


def _page_of(name: str) -> str:
    if _tests_of(_EXPORTS[name]):
        return "scenarios"
    pages = [page for page, names in _LISTED.items() if name in names.split()]
    pages += [page for page, base in _BY_BASE.items() if base in _bases_of(_EXPORTS[name])]
    return [*pages, "tests"][0]


def _bases_of(value: object) -> tuple[type, ...]:
    return value.__mro__ if isinstance(value, type) else ()


def _entry(name: str) -> str:
    """An instruction to mkdocstrings. What a class inherits is shown once, under the first public class that has it."""
    value = _EXPORTS[name]
    has_public_base = any(base in _EXPORTS.values() for base in _bases_of(value)[1:])
    options: dict[str, object] = {
        "inherited_members": not has_public_base,
        "show_bases": any(base in _EXPORTS.values() for base in getattr(value, "__bases__", ())),
        "merge_init_into_class": dataclasses.is_dataclass(value),  # seatrial makes the objects of the other classes
    }
    if _page_of(name) == "operators":  # their methods are Profile's
        options["members"] = [key for key, member in vars(value).items() if key[0] != "_" and not callable(member)]
    if _page_of(name) == "faults" and has_public_base:  # theirs are for seatrial to call
        options["members"] = [*(field.name for field in dataclasses.fields(value)), *filter(str.isupper, vars(value))]
    return f"::: seatrial.{name}\n    options: {json.dumps(options)}\n"


def _tests_of(suite: object) -> dict[str, Callable[..., None]]:
    members = (item for base in reversed(_bases_of(suite)) for item in vars(base).items())
    return {name: test for name, test in members if name.startswith("test_")}


def _scenarios() -> str:
    suites = sorted((value for value in _EXPORTS.values() if _tests_of(value)), key=lambda suite: len(_tests_of(suite)))
    suites.sort(key=lambda suite: not issubclass(suite, seatrial.Essentials))
    sections, shown = [], set()
    for suite in suites:
        rows = [_scenario(name, test) for name, test in _tests_of(suite).items() if name not in shown]
        shown |= set(_tests_of(suite))
        table = _table(("test", "needs", "what must hold"), rows)
        sections.append(f"## {suite.__name__} {{#seatrial.{suite.__name__}}}\n\n{inspect.getdoc(suite)}\n\n{table}")
    return "\n\n".join(sections)


def _scenario(name: str, test: Callable[..., None]) -> tuple[str, ...]:
    needs = [need for mark in getattr(test, "pytestmark", ()) if mark.name == "seatrial_needs" for need in mark.args]
    return f"`{name}`", ", ".join(f"`{need}`" for need in needs), inspect.getdoc(test) or ""


def _options() -> str:
    rows = []
    for option in dataclasses.fields(Settings):
        flag = f"{flag_of(option.name)} {option.metadata['metavar']}".strip()
        repeats = " +" if isinstance(option.default, tuple) else ""
        default = f"{option.default:g}" if isinstance(option.default, float) else str(option.default or "")
        rows.append((f"`{flag}`{repeats}", default, option.metadata["help"]))
    return _table(("option", "default", "meaning"), rows)


def _markers() -> str:
    return _table(("marker", "meaning"), ((f"`{name}`", text) for name, text in _MARKERS.items()))


def _commands() -> str:
    names = re.findall(r"^    (\w+)", _help(), re.M)
    return "\n".join(f"## seatrial {name}\n\n```text\n{_help(name)}```\n" for name in names)


def _help(*command: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
        _parser().parse_args([*command, "--help"])
    return output.getvalue()


def _targets() -> str:
    targets = re.findall(r"^([a-z0-9-]+):.*## (.*)", (_ROOT / "Makefile").read_text(), re.M)
    return _table(("target", "does"), ((f"`make {name}`", text) for name, text in targets))


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = (header, ("---",) * len(header), *rows)
    return "\n".join(f"| {' | '.join(' '.join(cell.split()) for cell in cells)} |" for cells in map(_escaped, lines))


def _escaped(cells: tuple[str, ...]) -> list[str]:
    return [cell.replace("|", r"\|") for cell in cells]


_PARTS = {"scenarios": _scenarios, "options": _options, "markers": _markers, "commands": _commands, "targets": _targets}
