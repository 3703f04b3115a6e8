"""The files of an operator's project, as `seatrial init` finds them."""

from pathlib import Path

import yaml

OWN = ("--crd", "crd.yaml", "--example", "example.yaml")
OPERATOR = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "operator", "namespace": "widgets"}}


def widget(**spec):
    return {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "mine"}, "spec": spec}


def write(path, *objects):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(yaml.safe_dump_all(objects, sort_keys=False))


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}
