"""Everything that the first release offered still works. tests/test_formats.py opens the rest of what it stored."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from seatrial import Installed, Manifests
from seatrial.model import kinds
from seatrial.model.errors import UsageError
from seatrial.model.settings import Settings
from seatrial.model.snapshot import LogLine
from seatrial.provision.install.images import Images
from seatrial.provision.install.installer import Installer
from seatrial.provision.install.plan import plan
from seatrial.provision.providers.choice import configure
from seatrial.session.sandbox import Sandbox
from tests.support import surface
from tests.support.mounted import mounted
from tests.support.needs import ROOT
from tests.test_docs import SOURCES, cause_ids

RELEASED = Path(__file__).parent / "stored/released"


def released(name):
    return yaml.safe_load((RELEASED / f"{name}.yaml").read_text())


def accepts(now, then):
    """Whether every call that fitted the parameters `then` means the same with the parameters `now`."""
    now = [entry.partition("=")[0] if entry.partition("=")[0] in then else entry for entry in now]  # gained a default
    by_position = next((place + (entry != "*") for place, entry in enumerate(then) if entry[0] == "*"), len(then))
    return (
        now[:by_position] == then[:by_position]
        and set(then) - {"*"} <= set(now)
        and all("=" in entry or entry[0] == "*" for entry in set(now) - set(then))
    )


@pytest.mark.parametrize(
    ("now", "fits"),
    [
        ("a b=1 * c=2", True),
        ("a=0 b=1 more=0 * new=0 c=2", True),
        ("a b=1 c=2", True),
        ("a * b=1 c=2", False),
        ("a new=0 b=1 * c=2", False),
        ("renamed b=1 * c=2", False),
        ("a b=1 * c=3", False),
        ("a b=1 * c", False),
        ("a b=1 * c=2 required", False),
        ("a b=1", False),
    ],
)
def test_which_changes_of_a_signature_are_allowed(now, fits):
    assert accepts(now.split(), ["a", "b=1", "*", "c=2"]) == fits


# Their profiles lack a method. The release skipped them too, but only once it had a cluster.
SKIPPED = (
    "test e2e/test_crashes.py::TestCrashes::test_operator_upgrade",
    "test init-own/test_widget.py::TestWidget::test_force_upgrade",
    "test init-own/test_widget.py::TestWidget::test_node_reboot",
)


def holds(key, now, then):
    if key.startswith("test "):  # it may gain a marker, unless that changes whether or how it runs
        then += " skip" if key in SKIPPED else ""
        return set(then.split()) <= set(now.split()) and not {"skip", "disruptive"} & set(now.split()) - set(
            then.split()
        )
    if isinstance(then, list):
        return isinstance(now, list) and accepts(now, then)
    return not isinstance(now, list) if then is None else now == then


@pytest.fixture
def project(pytester):
    """The examples of the released manual, and two suites that the released `seatrial init` wrote."""
    for name, text in released("project").items():
        (pytester.path / name).parent.mkdir(parents=True, exist_ok=True)
        (pytester.path / name).write_text(text)
    return pytester


def test_names_arguments_options_markers_and_test_ids(project):
    result = project.run(sys.executable, surface.__file__)
    assert result.ret == 0, "the released examples no longer collect without a warning"
    now, then = yaml.safe_load(result.stdout.str()), released("surface")
    assert [key for key in then if key not in now] == []
    assert {key: (then[key], now[key]) for key in then if not holds(key, now[key], then[key])} == {}


def test_the_fixtures(pytester):
    listed = pytester.runpytest_inprocess("--fixtures").outlines
    assert {line.split()[0] for line in listed if " -- " in line and "seatrial" in line} >= {"cluster", "database"}
    assert accepts(
        surface.parameters(Sandbox.database), ["*", 'name="db"', "replicas=None", "version=None", "wait=True"]
    )


def test_the_lines_of_a_snapshots_logs():
    assert {"time", "text"} <= surface.members(LogLine).keys()


def test_what_a_client_file_is_given(tmp_path):
    version = "\ndef version(target): return ' '.join(vars(target))"
    (tmp_path / "client.py").write_text(released("project")["e2e/client.py"] + version)
    target = {"host": "127.0.0.1", "port": 1, "database": "", "table": "t", "timeout": 3, "scale": 1}
    command = [*mounted(tmp_path, tmp_path / "client.py"), "version"]
    given = json.loads(subprocess.check_output(command, env={"TARGET": json.dumps(target)}))
    assert set(given.split()) >= {"host", "port", "user", "password", "database", "table", "timeout", "connection"}


def test_environment_variables_are_still_read():
    source = "".join(SOURCES.values())
    assert [name for name in released("names")["variables"] if f'"{name}"' not in source] == []


def test_cause_ids():
    assert set(released("names")["causes"]) - cause_ids() == set()


@pytest.mark.parametrize(
    ("file", "zone", "hours"), [("e2e/gke.yaml", "europe-west4-a", 4), ("clusters/gke.yaml", "us-central1-a", 12)]
)
def test_a_gke_definition(project, monkeypatch, file, zone, hours):
    monkeypatch.setenv("SEATRIAL_GKE_PROJECT", "my-project")
    provider, config = configure(Settings(cluster=file))
    definition = config["definition"]
    assert (provider, definition["project"], definition["nodes"]) == ("gke", "my-project", 3)
    assert (definition["zones"][0], definition["lifetimeHours"]) == (zone, hours)


def test_an_install_note(kube):
    stays, goes = ({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}} for name in ("stays", "goes"))
    note = json.loads((RELEASED / "install-note.json").read_text())
    for obj in ({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "seatrial-system"}}, stays, goes, note):
        kube.apply(obj, "default")

    def installer(*objects):
        planned = plan([Manifests(objects), Installed("other")], "default", Images(None, ()), "1.34")
        return Installer("Widget", planned, {}, {"apiVersion": "released.example.com/v1", "kind": "Widget"})

    assert installer(stays, goes).is_current(kube)
    smaller = installer(stays)
    assert not smaller.is_current(kube)
    smaller._remove_leftovers(kube, smaller._noted(kube)["parts"], {"operator": smaller._owned_by(*smaller.plan.parts)})
    assert [bool(kube.get(kinds.CONFIG_MAP, "default", name)) for name in ("stays", "goes")] == [True, False]

    kube.apply(note | {"data": {"install": '{"version": 2}'}})
    with pytest.raises(UsageError, match="Upgrade seatrial"):
        smaller.is_current(kube)


def test_the_wheel_has_the_list_of_exports_and_the_entry_points(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        files = set(wheel.namelist())
        (entry_points,) = (wheel.read(name).decode() for name in files if name.endswith("/entry_points.txt"))
    wanted = ("__init__.pyi", "__main__.py", "py.typed", "clusters/kind.yaml", "clusters/gke.yaml")
    assert {f"seatrial/{name}" for name in wanted} <= files
    assert {"seatrial = seatrial.cli:main", "seatrial = seatrial.plugin"} <= set(entry_points.splitlines())
