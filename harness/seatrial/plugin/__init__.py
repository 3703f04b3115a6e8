"""The pytest plugin. It stays inert until a collected test uses one of its fixtures.

PYTEST_DONT_REWRITE: this module loads in every pytest run, and holds no assertion.
"""

import os
import sys
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from seatrial.model.settings import Settings, argparse_keywords, flag_of
from seatrial.plugin.fixtures import SCENARIOS, keep_scenarios_on_ours, offer_short_names
from seatrial.plugin.options import ini_value

if TYPE_CHECKING:
    from seatrial.handles.cluster import Cluster
    from seatrial.handles.database import Database
    from seatrial.plugin.session import Session
    from seatrial.session.sandbox import Sandbox

_MARKERS = {
    "disruptive": "injects a fault, so it has the cluster to itself, unless alone=False, lane='operator' or 'nodes'",
    "essential": "create, force upgrade, node reboot and API-server outage",
    "upgrade": "upgrades the database or the operator",
    "scaling": "adds and removes members",
    "deletion": "deletes a database",
    "backup": "backs a database up, and restores it",
    "maintenance": "changes a setting, a password, a certificate, a volume's size or the primary, or pauses a database",
    "node_fault": "breaks a node",
    "api_fault": "breaks the control plane",
    "operator_fault": "kills the operator or cuts it off",
    "member_fault": "kills a member, cuts it off, or harms its volume",
    "crash_points": "crashes or disturbs the operator at each of its writes",
    "search": "looks for bugs that have no scenario, until its time is up",
    "seatrial_needs(*capabilities)": "is skipped at collection unless its profile has these",
}
_SESSION = "seatrial-session"


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    offer_short_names(pluginmanager)
    group = parser.getgroup("seatrial", "end-to-end tests of Kubernetes operators")
    for name, option in Settings.__dataclass_fields__.items():
        group.addoption(flag_of(name), **argparse_keywords(name))
        ini_type: Any = {bool: "bool", tuple: "linelist"}.get(type(option.default), "string")
        parser.addini(f"seatrial_{name}", f"as {flag_of(name)}", type=ini_type, default=None)


def pytest_configure(config: pytest.Config) -> None:
    for name, text in _MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {text} (seatrial)")
    if any(config.getoption(f"seatrial_{name}") or ini_value(config, name) for name in ("quarantine", "strict_skips")):
        from seatrial.plugin.quarantine import Quarantine

        config.pluginmanager.register(Quarantine(config), "seatrial-quarantine")


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Collector, obj: object) -> None:
    if SCENARIOS in sys.modules and isinstance(obj, type) and not obj.__module__.startswith(SCENARIOS):
        keep_scenarios_on_ours(obj, collector)


@pytest.hookimpl(wrapper=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> Generator[None, None, None]:
    if not _is_ours(metafunc):
        return (yield)
    from seatrial.plugin.masking import ids_without_secrets

    with ids_without_secrets(metafunc.config.pluginmanager):
        return (yield)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if ours := list(filter(_is_ours, items)):
        _session(config).adopt(ours)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    """After every plugin that reorders tests, as --ff does."""
    if any(map(_is_ours, session.items)):
        from seatrial.plugin.order import put_in_order

        put_in_order(session, _is_ours)


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    if not (config.getoption("seatrial_fit_workers") or ini_value(config, "fit_workers")):
        return None
    import psutil

    from seatrial.session.pace import fitting_workers

    return fitting_workers(psutil.cpu_count() or 1, psutil.virtual_memory().total)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    from seatrial.plugin.identity import run_of

    node.workerinput["seatrial_run"] = run_of(node.config).to_text()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any) -> None:
    """The controller collects nothing itself. A worker that found a test of ours has registered the run."""
    from seatrial.plugin.identity import run_of

    if os.path.exists(run_of(node.config).folder):  # Path.exists raises where it may not look
        _session(node.config)


def _is_ours(item: pytest.Item | pytest.Metafunc) -> bool:
    return "_seatrial_sandbox" in getattr(item, "fixturenames", ())


def _session(config: pytest.Config) -> "Session":
    if not config.pluginmanager.has_plugin(_SESSION):
        from seatrial.plugin.session import Session

        config.pluginmanager.register(Session(config), _SESSION)
    session: Session = config.pluginmanager.get_plugin(_SESSION)  # type: ignore[assignment]
    return session


@pytest.fixture
def _seatrial_sandbox(request: pytest.FixtureRequest) -> "Iterator[Sandbox]":
    with _session(request.config).sandbox(request.node) as sandbox:
        yield sandbox


@pytest.fixture
def seatrial_cluster(_seatrial_sandbox: "Sandbox") -> "Cluster":
    """seatrial's `cluster`, under a name that no other fixture has."""
    _seatrial_sandbox.make_alone()
    return _seatrial_sandbox.cluster


@pytest.fixture
def seatrial_database(_seatrial_sandbox: "Sandbox") -> "Callable[..., Database]":
    """seatrial's `database`, under a name that no other fixture has."""
    return _seatrial_sandbox.database


@pytest.fixture
def seatrial_shared_database(_seatrial_sandbox: "Sandbox") -> "Database":
    """seatrial's `shared_database`, under a name that no other fixture has."""
    return _seatrial_sandbox.shared_database()
