"""Each `RightOfWay` stands for a worker of pytest-xdist."""

import contextlib
from concurrent.futures import ThreadPoolExecutor, wait
from unittest.mock import Mock

import pytest

from seatrial.plugin.right_of_way import RightOfWay

SHARES = Mock(iter_markers=lambda _: [])
ALONE = Mock(iter_markers=lambda _: [Mock(kwargs={})])


@pytest.fixture
def workers(tmp_path):
    both = RightOfWay(tmp_path / "lock"), RightOfWay(tmp_path / "lock")
    with ThreadPoolExecutor() as pool:
        yield *both, pool
        for worker in both:
            worker.pytest_sessionfinish()


def running(worker, test, following):
    return contextlib.contextmanager(worker.pytest_runtest_protocol)(test, following)


def test_a_test_that_wants_the_cluster_waits_until_the_last_sharer_is_in(workers):
    sharer, other, pool = workers
    with running(sharer, SHARES, SHARES):
        waiting = pool.submit(other.give_way)
        sharer.pass_on()
    with running(sharer, SHARES, ALONE):
        assert not wait([waiting], timeout=0.2).done
        sharer.pass_on()
        assert waiting.result(30) is None


def test_two_that_want_the_cluster_do_not_wait_for_each_others_next_test(workers):
    one, other, pool = workers
    with running(one, ALONE, SHARES), running(other, ALONE, SHARES):
        one.pass_on()  # and then it is run again
        assert not wait([pool.submit(worker.give_way) for worker in (other, one)], timeout=30).not_done


@pytest.mark.parametrize("following", [None, SHARES], ids=["skipped", "stopped"])
def test_a_sharer_that_never_comes_in_holds_nobody_up(workers, following):
    sharer, other, pool = workers
    with running(sharer, SHARES, following):
        waiting = pool.submit(other.give_way)
    if following:
        sharer.pytest_sessionfinish()
    assert waiting.result(30) is None
