"""init."""

import argparse

from seatrial.model.errors import UsageError
from seatrial.scaffold.project import project_files
from seatrial.scaffold.skeleton import skeleton_files


def init(options: argparse.Namespace) -> None:
    own = options.crd or options.example or options.install
    if own and (options.operator or not (options.crd and options.example)):
        raise UsageError("For your own operator pass both --crd and --example; for a shipped one, --operator alone.")
    skeleton = skeleton_files(options.folder, options.crd, options.example, options.install) if own else None
    extras = [name for name in ("make", "tox", "nightly") if getattr(options, name)]
    for path, text in project_files(options.folder, options.operator or "sample", skeleton, extras).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except FileExistsError:
            print(f"kept   {path} (it exists)")
        else:
            print(f"wrote  {path}" + ("; add `include seatrial.mk` to your Makefile" if path.suffix == ".mk" else ""))
    print(f"\n{'Check each line marked GUESS, then run' if own else 'Run'}: pytest {options.folder}")
