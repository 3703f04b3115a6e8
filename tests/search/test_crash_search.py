"""The verdict of a crash search, with a script in place of its runs on a cluster."""

import functools
import json
import threading
from unittest.mock import Mock

import pytest

from seatrial.handles.cluster import Cluster
from seatrial.handles.database import Database
from seatrial.handles.scope import Scope
from seatrial.model.errors import (
    Inconclusive,
    InfrastructureError,
    LostWrites,
    OperatorFailure,
    UsageError,
    WaitTimeout,
)
from seatrial.model.lanes import Lane
from seatrial.model.settings import Settings
from seatrial.model.steps import Listener, Steps
from seatrial.search.crash_points.points import CRASH, points_of
from seatrial.search.crash_points.runs import Run, Runs
from seatrial.search.crash_points.search import CrashPoints
from seatrial.search.kernel.budget import Budget
from seatrial.search.kernel.memory import Memory
from seatrial.search.kernel.running import SearchRun

POINTS = ["a", "b", "c", "d", "e"]
FIELD = ("Budget/db", "spec.minAvailable")


class ScriptedRuns(Runs):
    def _run(self, *arguments, **_):
        self.script(self, *arguments)


class Search(Listener):
    """Each disturbed run takes a second. `script` has what the runs at a point do, in turn; then they are clean."""

    def __init__(self):
        self.now = 0

    def __call__(self, script=None, operation="scale", ways=(CRASH,), crash_at_once=1, crash_budget=600, chosen=()):
        self.script, self.tried, self.lines = script or {}, [], []
        steps = Steps(self)
        scope = Scope(access=Mock(steps=steps), namespace="", lane=Lane(has_copy=True), images=None, faults=Mock())
        scope.settings = Settings(crash_at_once=crash_at_once)
        runs, memory = ScriptedRuns(Cluster(scope), operation, None), Memory("crash-points", operation)
        runs.script = self._run
        SearchRun(
            search=CrashPoints(runs, steps, memory, [each.split() for each in chosen], ways),
            budget=Budget(crash_budget, lambda: self.now),
            steps=steps,
            command="pytest e2e",
            memory=memory,
        ).run()
        return self.tried

    def noted(self, text, details):
        if details.get("summary"):
            self.lines.append(text)

    def _run(self, search, title, points, outcome):
        outcome.writes, outcome.state = POINTS, {FIELD: ["3"]}
        self.now += bool(points)
        self.tried += [" ".join(points)] if points else []
        for point in points:
            outcome.reached.append(point)
            for event in (self.script.get(point) or [[]]).pop(0):
                if event == "differs":
                    outcome.state = {FIELD: ["2"]}
                    outcome.differences = search._compare(outcome.state)
                elif event == "unreached":
                    outcome.reached.pop()
                elif callable(event):
                    event()
                else:
                    raise event


@pytest.fixture
def search():
    return Search()


def loss():
    return LostWrites("lost 3 of 90 acknowledged writes")


def always(event):
    return [[event() if callable(event) else event] for _ in range(20)]


def hiding_a_loss(error):
    error.__context__ = loss()
    return error


@pytest.mark.parametrize(
    "runs",
    [
        [["differs", loss()]],
        [["differs"], ["unreached", loss()]],
        [[hiding_a_loss(WaitTimeout("the namespace stays"))]],
        [[hiding_a_loss(InfrastructureError("the API server is away"))]],
    ],
    ids=["clean retry", "in a retry that misses", "behind a timeout", "behind an error"],
)
def test_a_loss_that_was_seen_once_counts(search, runs):
    with pytest.raises(LostWrites, match=r"(?s)Killed just before b\n.*lost 3 of 90"):
        search({"b": runs})


def test_each_failed_point_has_a_command_that_tries_it_alone(search):
    with pytest.raises(LostWrites) as failure:
        search({point: [[loss()]] for point in POINTS})
    commands = [line for line in str(failure.value).splitlines() if line.startswith("  replay:")]
    assert commands == [f"  replay: pytest e2e --seatrial-crash-point 'scale:{point}'" for point in POINTS]


@pytest.mark.parametrize(
    ("operation", "field", "counts"),
    [
        (Database.delete, "status.phase", False),
        (Database.delete, "spec.x", True),
        (Database.upgrade, "status.phase", True),
    ],
)
def test_the_status_of_what_outlives_its_database_is_not_compared(operation, field, counts):
    scope = Scope(access=Mock(), namespace="", lane=Lane(has_copy=True), images=None, faults=Mock())
    runs = Runs(Cluster(scope), "it", operation)
    runs.undisturbed = [Run(state={("Backup/b", field): ["one"]})]
    assert bool(runs._compare({("Backup/b", field): ["another"]})) == counts


@pytest.mark.parametrize(
    ("field", "ends", "counts"),
    [("status.size", "89", False), ("status.size", "88", True), ("spec.size", "89", True)],
)
def test_a_status_with_another_value_in_each_run_is_no_finding(field, ends, counts):
    def script(runs, title, points, outcome):
        outcome.state, outcome.reached = {("Backup/b", field): [next(values) if points else "7"]}, list(points)
        outcome.differences = runs._compare(outcome.state) if points else []

    scope = Scope(access=Mock(steps=Steps()), namespace="", lane=Lane(has_copy=True), images=None, faults=Mock())
    runs, values = ScriptedRuns(Cluster(scope), "it", None), iter(ends)
    runs.script = script
    runs.learn()
    run = runs.try_points(["a"])
    assert (run.failed, bool(run.differed_once)) == (counts, True)


def test_a_difference_must_come_twice(search):
    assert search({"b": [["differs"]]}) == ["a", "b", "b", "c", "d", "e"]
    assert search.lines == [
        "not checked: the whole search: survived 4 of 5 crash points; 1 ended differently once, and not again",
        "not checked: ended differently once, and not again: scale:b; Budget/db spec.minAvailable: 2; undisturbed, 3",
    ]
    with pytest.raises(OperatorFailure, match=r"spec\.minAvailable: 2; undisturbed, 3"):
        search({"b": [["differs"], ["differs"]]})


@pytest.mark.parametrize(
    "error",
    [InfrastructureError("no node"), Inconclusive("no node"), KeyError("no node"), pytest.fail.Exception("no node")],
)
def test_a_later_error_hides_no_loss(search, error):
    with pytest.raises(
        LostWrites, match=r"(?s)3 left out after an error\nThe search was stopped by: .*no node.*lost 3"
    ):
        search({"a": [[loss()]], "c": [[error]]})


def test_an_error_after_clean_points_stays_what_it_is(search):
    with pytest.raises(InfrastructureError):
        search({"c": [[InfrastructureError("no node")]]})
    assert "not checked: left out after an error: scale:e" in search.lines
    assert search()[0] == "c"


def test_points_run_side_by_side(search):
    meeting = threading.Barrier(3)
    search({point: [[lambda: meeting.wait(30)]] for point in "abc"}, crash_at_once=3)
    assert search.lines == ["passed: survived 5 of 5 crash points"]


def test_a_point_that_hangs_does_not_hold_up_the_others(search):
    meet = functools.partial(threading.Barrier(2).wait, 30)
    search({"a": [[meet]], "e": [[meet]]}, crash_at_once=2)
    assert search.lines == ["passed: survived 5 of 5 crash points"]


def test_a_point_that_finds_no_room_alone_has_failed(search):
    with pytest.raises(OperatorFailure, match="no node has room"):
        search({"b": [[no_room()], [no_room()]]}, crash_at_once=3)


def no_room():
    error = WaitTimeout("no node has room")
    error.cause = "scheduling.resources"
    return error


def test_a_point_that_found_no_room_beside_the_others_is_tried_again_alone(search):
    assert sorted(search({"b": [[no_room()]]}, crash_at_once=3)) == ["a", "b", "b", "c", "d", "e"]
    assert search.lines == ["passed: survived 5 of 5 crash points"]


@pytest.mark.parametrize("error", [loss(), WaitTimeout("never ready")], ids=str)
def test_a_failure_side_by_side_counts_at_once_even_beside_an_error(search, error):
    meet = functools.partial(threading.Barrier(2).wait, 30)
    with pytest.raises(OperatorFailure, match=f"(?s)stopped by: no node.*Killed just before b\n  {error}"):
        search({"a": [[meet, InfrastructureError("no node")]], "b": [[meet, error]]}, crash_at_once=3)


def test_writes_that_start_work_are_disturbed_first_and_only_a_watched_kind_goes_stale():
    status, note, job, secret = (
        "update:dbs/db:status",
        "update:dbs/db:status.serial",
        "create:jobs/a",
        "create:secrets/b",
    )
    assert points_of([status, secret, note, job], ["refused", "stale"], {"jobs", "dbs"}) == [
        *(f"{note}@refused", f"{job}@refused", f"{note}@stale", f"{job}@stale"),
        *(f"{secret}@refused", f"{status}@refused", f"{status}@stale"),
    ]
    assert points_of([status, secret, note, job], [CRASH], ()) == [status, secret, job]


def test_a_failure_names_its_way_and_is_replayed_in_it(search):
    with pytest.raises(LostWrites, match=r"(?s)1 of 10 disturbed writes.*No answer came to b, .*'scale:b@unanswered'"):
        search({"b@unanswered": always(loss)}, ways=["refused", "unanswered"])
    assert search(chosen=["b@unanswered"], ways=["refused", "unanswered"]) == ["b@unanswered"]


def test_the_verdict_counts_what_was_not_tried(search):
    search({"b": [["unreached"]]}, crash_budget=2.5)
    assert search.lines == [
        "not checked: the whole search: survived 2 of 5 crash points; 2 left out by --seatrial-crash-budget; "
        "1 never reached",
        "not checked: left out by --seatrial-crash-budget: scale:d",
        "not checked: left out by --seatrial-crash-budget: scale:e",
        "not checked: never reached: scale:b",
    ]


def test_many_points_that_were_left_out_do_not_fill_the_screen(search):
    search(crash_budget=0.5, ways=["refused", "unanswered", CRASH])
    assert search.lines[6:] == ["not checked: left out by --seatrial-crash-budget: 5 more"]


def together(writes, way="refused"):
    return " ".join(f"{write}@{way}" for write in writes)


def test_new_points_share_a_database_and_later_each_has_its_own(search):
    ways = ["refused", "overtaken", CRASH]
    assert search(ways=ways) == [together("abcde"), "a@overtaken", "a b c d e", *together("bcde", "overtaken").split()]
    assert search.lines == ["passed: survived 15 of 15 disturbed writes"]
    assert search(ways=ways, crash_budget=3.5) == ["a@refused", "a@overtaken", "a", "b@refused"]


def test_the_way_that_has_been_tried_least_comes_first(search):
    search(ways=["overtaken", CRASH], crash_budget=0)
    assert search(ways=["overtaken", CRASH], crash_budget=0) == ["a b c d e"]


def test_the_point_at_which_the_operator_got_stuck_is_tried_alone_and_the_others_without_it(search):
    with pytest.raises(OperatorFailure, match=r"(?s)1 of 5 disturbed.*failed again.*point 'scale:c@refused'$"):
        search({"c@refused": always(lambda: WaitTimeout("stuck"))}, ways=["refused"])
    assert search.tried == [together(writes) for writes in ("abcde", "c", "ab", "de")]
    assert search.lines == ["failed: survived 4 of 5 disturbed writes"]


def test_a_difference_is_narrowed_down_to_its_point(search):
    with pytest.raises(OperatorFailure, match=r"point 'scale:a@refused'$"):
        search({"a@refused": always("differs")}, ways=["refused"])
    assert search.lines == ["failed: survived 4 of 5 disturbed writes"]


def test_a_failure_that_no_single_point_explains_is_replayed_whole(search):
    stuck = [WaitTimeout("stuck")]
    with pytest.raises(OperatorFailure, match=rf"(?s)refused a\n.*refused b\n.*'scale:{together('ab')}'$"):
        search({"b@refused": [stuck, [], stuck]}, ways=["refused"])
    assert search.lines == ["failed: survived 3 of 5 disturbed writes"]
    assert search(chosen=[together("ab")], ways=["refused"]) == [together("ab")]


def test_points_that_failed_only_together_are_tried_together_until_they_pass(search):
    stuck = [WaitTimeout("stuck")]
    with pytest.raises(OperatorFailure):
        search({"b@refused": [stuck, [], stuck]}, ways=["refused"])
    assert search(ways=["refused"], crash_budget=0) == ["c@refused", together("ab")]
    assert search(ways=["refused"], crash_budget=0) == ["d@refused"]


def test_a_point_that_the_others_hid_gets_another_run(search):
    assert search({"b@refused": [["unreached"]]}, ways=["refused"]) == [together("abcde"), "b@refused"]
    assert search.lines == ["passed: survived 5 of 5 disturbed writes"]


def test_short_searches_take_turns_through_every_point(search):
    assert ["".join(search(crash_budget=1.5)) for _ in range(4)] == ["ab", "cd", "ea", "bc"]


def test_a_point_that_failed_is_tried_until_it_passes(search):
    with pytest.raises(LostWrites):
        search({"a": [[loss()]]}, crash_budget=1.5)
    assert search(crash_budget=1.5) == ["c", "d", "a"]
    assert search(crash_budget=1.5) == ["e", "b"]


def test_another_operation_or_a_chosen_point_leaves_the_turns_alone(search):
    search(crash_budget=1.5)
    assert search(operation="upgrade") == POINTS
    assert search(chosen=["e"]) == ["e"]
    assert search(crash_budget=1.5) == ["c", "d"]


def test_a_point_that_failed_and_is_then_missed_is_still_owed(search):
    with pytest.raises(LostWrites):
        search({"a": [[loss()]]})
    search({"a": [["unreached"]]})
    assert search(crash_budget=0) == ["b", "a"]


def test_the_backlog_of_version_1_opens(search):
    (file := Memory("crash-points", "scale").file).parent.mkdir(parents=True)
    file.write_text(json.dumps({"version": 1, "left_out": ["e", "d"], "failed": ["b"]}))
    assert search(crash_budget=2.5) == ["e", "d", "a", "b"]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [('{"version": 3}', "Upgrade seatrial"), ("{", "is damaged"), ('{"version": 1, "left_out": 3}', "is damaged")],
)
def test_a_backlog_that_cannot_be_read_is_named_before_any_run(search, home, content, complaint):
    search(crash_budget=1.5)
    [file] = home.glob("cache/crash-points/*")
    file.write_text(content)
    with pytest.raises(UsageError, match=f"{file.name}.*{complaint}"):
        search()
    assert (search.tried, file.read_text()) == ([], content)
