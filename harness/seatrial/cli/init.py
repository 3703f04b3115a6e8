"""init."""

import argparse
import os
import shlex
from pathlib import Path

from seatrial.cli.scaffold.project import project_files
from seatrial.cli.scaffold.skeleton import skeleton_files
from seatrial.host.documents import read_text
from seatrial.host.stored import write_atomically
from seatrial.model.errors import UsageError


def init(options: argparse.Namespace) -> None:
    own = options.crd or options.example or options.install
    if own and (options.operator or not (options.crd and options.example)):
        raise UsageError("For your own operator pass both --crd and --example; for a shipped one, --operator alone.")
    folder = Path(os.path.relpath(options.folder))  # it goes into files that are committed
    if blocker := next((path for path in (folder, *folder.parents) if path.is_file()), None):
        raise UsageError(f"{blocker} is a file. Name a folder for the suite.")
    skeleton = skeleton_files(folder, options.crd, options.example, options.install) if own else None
    extras = [name for name in ("make", "tox", "nightly") if getattr(options, name)]
    for path, text in project_files(folder, options.operator or "sample", skeleton, extras).items():
        if path.is_symlink() or (path.exists() and (not path.is_file() or path.stat().st_size)):
            print(f"kept   {path} (it exists){_to_add(path, text)}")
            continue
        try:
            write_atomically(path, text)
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}. Mend that, and run this again.") from None
        print(f"wrote  {path}{_to_do(path, text)}")
    print(f"\n{'Check each line marked GUESS, then run' if own else 'Run'}: pytest {shlex.quote(str(folder))}")


def _to_add(path: Path, text: str) -> str:
    if path.name == "tox.ini" and "[testenv:e2e]" not in read_text(path):
        return f"; add this to it:\n\n{text[text.index('[testenv:e2e]') :]}"
    if path.name == "requirements.txt" and "seatrial" not in read_text(path):
        return f"; add this to it: {text.strip()}"
    return ""


def _to_do(path: Path, text: str) -> str:
    if path.suffix == ".mk":
        return f"; add `include {path}` to the end of your Makefile"
    if path.name == "requirements.txt" and "file://" in text:
        return "; it names a path on this machine, so change it to one that your CI can reach"
    return ""
