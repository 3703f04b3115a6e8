"""The plugin's hooks for a run that uses the cluster."""

import contextlib
import functools
import os
import signal
import threading
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from seatrial.host.places import require_writable_home
from seatrial.model.errors import NotRun, SeatrialError, Unsupported, UsageError
from seatrial.model.settings import Settings
from seatrial.model.steps import Steps
from seatrial.plugin.accepted import Accepted
from seatrial.plugin.collection import Lacking, skip_the_unsupported, warn_of_likely_mistakes
from seatrial.plugin.identity import run_of, worker_of
from seatrial.plugin.masking import Masking
from seatrial.plugin.mistakes import refuse_mistakes
from seatrial.plugin.options import command_to_run, settings_of
from seatrial.plugin.order import claim_of
from seatrial.plugin.outcomes import Outcomes
from seatrial.plugin.right_of_way import RightOfWay
from seatrial.plugin.sharing import Sharing, shares
from seatrial.plugin.stops import Stops
from seatrial.plugin.timing import Timing
from seatrial.plugin.verdicts import DamageStands
from seatrial.profile.profile import Profile
from seatrial.provision.install.images import parse_replacements
from seatrial.provision.providers.choice import configure, provider_class
from seatrial.report.terminal import Progress, how_to_reach
from seatrial.session.cleanup import finish_run
from seatrial.session.cluster_count import asked_count
from seatrial.session.permissions import lists_of
from seatrial.session.profiles import configured, load_profile
from seatrial.session.recordings import require_writable
from seatrial.session.runs import CLUSTER
from seatrial.session.sandbox import Sandbox
from seatrial.session.shared_cluster import SharedCluster


class Session:
    """In a worker of pytest-xdist it runs tests; in the controller it cleans up; in a plain run, both."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._is_worker = hasattr(config, "workerinput")
        self._is_listing = config.getoption("collectonly") or config.getoption("setupplan", False)
        self._run = run_of(config)
        self._profiles: dict[object, Profile] = {}
        self._mistake: UsageError | None = None
        self._has_told_mistake = False
        self._shared: SharedCluster | None = None
        self._sandbox: Sandbox | None = None
        self._progress = Progress(
            self._terminal(), config.get_verbosity(), getattr(config, "workerinput", {}).get("workerid", "")
        )
        self._outcomes = Outcomes(config)
        self._timing = Timing(self._outcomes.allure, self._outcomes.redactor)
        self._masking = Masking(self._outcomes.redactor)
        self._sharing = Sharing()
        self._right_of_way = RightOfWay(self._run.folder / "right-of-way.lock")
        self._previous_handler: Any = None
        self._settings = Settings()
        self._stops = Stops((), self._run.folder, self._progress.write)
        with self._stopping_on_mistake():
            self._settings = settings_of(config)
            self._stops = Stops(self._settings.stop_at, self._run.folder, self._progress.write)
        if not self._is_listing:
            if self._is_worker:  # which tells the controller; a plain run registers when it picks its cluster
                with self._stopping_on_mistake():
                    require_writable_home()
                    self._run.register()
                    if self._settings.cluster_count == "1":
                        config.pluginmanager.register(self._right_of_way)
            config.pluginmanager.register(self._outcomes)
            config.pluginmanager.register(self._timing)
            config.pluginmanager.register(self._masking)
            config.pluginmanager.register(DamageStands())
            config.pluginmanager.register(Accepted())
            config.pluginmanager.register(Lacking())
            config.pluginmanager.register(self._sharing)
            config.pluginmanager.register(self._stops)
            if threading.current_thread() is threading.main_thread():
                self._previous_handler = signal.signal(signal.SIGTERM, _interrupt)

    def adopt(self, items: Sequence[pytest.Item]) -> None:
        """Check the options and the profiles now, before anything slow."""
        self._masking.tests.update(items)
        with self._stopping_on_mistake():
            if not self._mistake:
                profiles = {item: self._profile_of(item) for item in items}
                refuse_mistakes(self._config, self._settings, profiles)
                skip_the_unsupported(profiles)
                warn_of_likely_mistakes(self._config, profiles)
                parse_replacements(self._settings.image)
                if not self._is_listing:
                    require_writable_home()
                    provider, _ = configure(self._settings)
                    asked_count(self._settings, worker_of(self._config).of, provider_class(provider))
                    require_writable(Path(self._settings.reports, "runs"))

    @contextlib.contextmanager
    def sandbox(self, item: pytest.Item) -> Iterator[Sandbox]:
        __tracebackhide__ = True
        with _skipping_the_unsupported():
            if self._mistake:
                with contextlib.suppress(OSError):  # the mistake may be that the workers can share nothing
                    self._run.note_failure(CLUSTER, item.nodeid, str(self._mistake))
                    if self._run.failures()[CLUSTER]["test"] != item.nodeid:
                        raise NotRun("not run: an option or a profile is wrong")
                self._has_told_mistake = True
                raise self._mistake
            profile = self._profile_of(item)
            if not self._shared:
                redactor = self._outcomes.redactor
                listeners = self._progress, self._outcomes.allure, self._outcomes, self._timing.stopwatch
                steps = Steps(self._stops, *listeners, redact=redactor.text)
                profiles, worker = list(self._profiles.values()), worker_of(self._config)
                self._shared = SharedCluster(self._settings, self._run, profiles, steps, redactor, worker)
            if profile and (instance := getattr(item, "instance", None)):
                instance.profile = profile
            rank, claim = item.session.items.index(item), claim_of(item)
            new = functools.partial(Sandbox, self._shared, item.nodeid, profile, claim, rank)
            self._sandbox = self._sharing.sandbox_for(item, new)
            self._sandbox.command = command_to_run(item)
            self._outcomes.begin(self._sandbox)
            self._stops.begin(item.nodeid, lambda: self._sandbox.access if self._sandbox else None)
            self._timing.begin()
            if claim.is_exclusive and self._is_worker and not self._sharing.is_keeping:
                with self._shared.waiting_for_others():
                    self._right_of_way.give_way()
            with self._sharing.running(item, self._sandbox):
                self._right_of_way.pass_on()
                yield self._sandbox

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        __tracebackhide__ = True
        sandbox = None if self._sharing.is_keeping else self._sandbox  # a kept one is not this test's
        with _skipping_the_unsupported(), sandbox.checked() if sandbox else contextlib.nullcontext():
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        result = yield
        if CLUSTER in self._run.failures() or self._has_told_mistake:
            item.session.shouldfail = "stopping: without a cluster, the other tests could only fail the same way"
        return result

    def pytest_runtest_logstart(self) -> None:
        if not self._sharing.is_keeping:  # or the Secrets of its namespace would no longer be known
            self._outcomes.redactor.forget()
        self.pytest_runtest_logreport()

    def pytest_runtest_logreport(self) -> None:
        if not self._is_worker:
            self._progress.interrupt_line()

    def pytest_keyboard_interrupt(self) -> None:
        if self._previous_handler is not None:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if self._sandbox:
            self._sandbox.interrupted = True
        self._interrupt_workers()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        """Around the others: fixtures are torn down and workers have ended before the cluster goes."""
        try:
            return (yield)
        finally:
            self._finish(session)

    def pytest_unconfigure(self) -> None:
        self._progress.close()
        if self._previous_handler is not None:
            signal.signal(signal.SIGTERM, self._previous_handler)

    def _finish(self, session: pytest.Session) -> None:
        if self._shared:
            self._shared.close()
        if self._is_worker or self._is_listing:
            return
        if self._run.failures() and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        try:
            self._outcomes.allure.describe_run(self._run.id, self._outcomes.environment)
            for file in lists_of(self._run, Path(self._settings.reports)):
                self._progress.write(f"The permissions that the operator did not use: {file}")
            for kept in finish_run(self._run, Steps(self._progress)):
                self._progress.write(how_to_reach(kept.name, kept.folder / "kubeconfig"))
        except SeatrialError as error:
            self._progress.write(str(error))
            session.exitstatus = session.exitstatus or pytest.ExitCode.INTERNAL_ERROR

    def _profile_of(self, item: pytest.Item) -> Profile | None:
        holders = (getattr(item, "cls", None), getattr(item, "module", None))
        given = next(
            (found for holder in holders if _is_meant_as_profile(found := getattr(holder, "profile", None))), None
        )
        given = given or self._settings.profile
        if not given:
            if "seatrial_database" in getattr(item, "fixturenames", ()) or shares(item):
                raise UsageError(
                    f"{item.nodeid} uses the `database` fixture, but has no profile. "
                    "Set `profile = MyOperator()` in its class or module, or pass --seatrial-profile."
                )
            return None
        if given not in self._profiles:
            self._profiles[given] = configured(load_profile(given) if isinstance(given, str) else given, self._settings)
        return self._profiles[given]

    @contextlib.contextmanager
    def _stopping_on_mistake(self) -> Iterator[None]:
        """A worker cannot end the run with a usage error, so its first test reports it."""
        try:
            yield
        except UsageError as error:
            if not self._is_worker:
                raise pytest.UsageError(str(error)) from None
            self._mistake = error

    def _terminal(self) -> int:
        """A descriptor that output capture does not swallow. A worker shares standard error with its controller."""
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            return os.dup(2 if self._is_worker else 1)

    def _interrupt_workers(self) -> None:
        """The signal may have reached the controller alone, and pytest-xdist would kill its workers without a word."""
        distribution = self._config.pluginmanager.get_plugin("dsession")
        for gateway in getattr(getattr(distribution, "nodemanager", None), "group", ()):
            with contextlib.suppress(AttributeError):  # a remote one
                gateway._io.popen.terminate()  # noqa: SLF001  (execnet has no public way)


def _is_meant_as_profile(value: object) -> bool:
    """A module may have imported something else under that name, such as the standard library's profiler."""
    return isinstance(value, Profile) or (isinstance(value, type) and issubclass(value, Profile))


def _interrupt(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut the clean-up short
    raise KeyboardInterrupt("SIGTERM")


@contextlib.contextmanager
def _skipping_the_unsupported() -> Iterator[None]:
    try:
        yield
    except Unsupported as reason:
        raise pytest.skip.Exception(str(reason), _use_item_location=True) from None
