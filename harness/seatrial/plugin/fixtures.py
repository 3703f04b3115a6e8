"""Lets our `cluster` and `database` live beside a project's own fixtures of those names.

PYTEST_DONT_REWRITE: this module loads in every pytest run, and holds no assertion.
"""

import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest
from _pytest.fixtures import FixtureManager, getfixturemarker

if TYPE_CHECKING:
    from seatrial.handles.cluster import Cluster
    from seatrial.handles.database import Database

SCENARIOS = "seatrial.scenarios"


@pytest.fixture
def cluster(seatrial_cluster: "Cluster") -> "Cluster":
    """A healthy cluster, seen from a namespace that belongs to this test."""
    return seatrial_cluster


@pytest.fixture
def database(seatrial_database: "Callable[..., Database]") -> "Callable[..., Database]":
    """Creates a database of the `profile` of the test's class or module: `database(replicas=3)`."""
    return seatrial_database


@pytest.fixture
def shared_database(seatrial_shared_database: "Database") -> "Database":
    """A ready database that neighbouring tests of one class or module share. It is examined after each."""
    return seatrial_shared_database


_SHORT_NAMES = {"cluster": cluster, "database": database, "shared_database": shared_database}


def offer_short_names(plugins: pytest.PytestPluginManager) -> None:
    """The plugin that loads last wins a name, so leave those alone that an earlier one has taken."""
    modules = (plugin for plugin in plugins.get_plugins() if inspect.ismodule(plugin))
    taken = {
        getattr(marker, "name", None) or name
        for module in modules
        if not module.__name__.startswith("_pytest.")
        for name, value in vars(module).items()
        if (marker := getfixturemarker(value))
    }
    offer = ModuleType(__name__)
    vars(offer).update({name: fixture for name, fixture in _SHORT_NAMES.items() if name not in taken})
    plugins.register(offer, "seatrial-fixtures")


def keep_scenarios_on_ours(cls: type, parent: pytest.Collector) -> None:
    """Where a short name is somebody else's, the shipped scenarios and their overrides get the prefixed fixture."""
    shipped = {
        name
        for base in cls.__mro__
        for name, value in vars(base).items()
        if name.startswith("test_") and str(getattr(value, "__module__", "")).startswith(SCENARIOS)
    }
    if not shipped:
        return
    # A fixture of the class itself is there for these very tests.
    foreign = {name for name in _SHORT_NAMES if not hasattr(cls, name) and not _wraps_ours(name, parent)}
    for name in shipped:
        if inspect.isfunction(test := getattr(cls, name)):
            asked = inspect.signature(test).parameters
            if renamed := {short: f"seatrial_{short}" for short in foreign & asked.keys()}:
                setattr(cls, name, test if asked.keys() & renamed.values() else _asking_for(test, renamed))


def _wraps_ours(short: str, node: pytest.Collector) -> bool:
    needed, manager = [short], node.config.pluginmanager.getplugin("funcmanage")
    assert isinstance(manager, FixtureManager)
    for name in needed:
        for definition in reversed(manager.getfixturedefs(name, node) or ()):
            needed += [argument for argument in definition.argnames if argument not in needed]
            if name not in definition.argnames:  # it does not build on the one that it overrides
                break
    return f"seatrial_{short}" in needed


def _asking_for(test: Callable[..., Any], renamed: dict[str, str]) -> Callable[..., Any]:
    original = {new: old for old, new in renamed.items()}

    @functools.wraps(test)
    def scenario(*arguments: Any, **fixtures: Any) -> Any:
        __tracebackhide__ = True
        return test(*arguments, **{original.get(name, name): value for name, value in fixtures.items()})

    signature = inspect.signature(test)
    parameters = [each.replace(name=renamed.get(name, name)) for name, each in signature.parameters.items()]
    vars(scenario)["__signature__"] = signature.replace(parameters=parameters)
    return scenario
