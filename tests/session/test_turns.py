"""The queue in an existing cluster, on a real API server. Each Turn stands for another machine."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.errors import InfrastructureError, UsageError
from seatrial.model.marks import SYSTEM_NAMESPACE
from seatrial.model.objects import is_terminating
from seatrial.model.settings import Settings
from seatrial.model.steps import Steps
from seatrial.provision.providers.choice import configure
from seatrial.provision.providers.records import ClusterRecord
from seatrial.session.cleanup import tidy
from seatrial.session.namespaces import Namespaces
from seatrial.session.turns import NAME, Turn
from tests.support.needs import eventually


@pytest.fixture
def kube(api):
    with contextlib.closing(Kube(api.kubeconfig)) as kube:
        yield kube
        kube.delete(kinds.CONFIG_MAP, SYSTEM_NAMESPACE, NAME)


@pytest.fixture
def said():
    return []


@pytest.fixture
def turn(kube, said):
    return lambda silence=30: Turn(kube, said.append, silence)


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as pool:
        yield pool


def tickets(kube):
    return kube.get(kinds.CONFIG_MAP, SYSTEM_NAMESPACE, NAME).get("data", {})


def put(kube, data):
    kube.patch(kinds.CONFIG_MAP, SYSTEM_NAMESPACE, NAME, {"data": data})


def test_sharers_share_and_a_disruptor_waits_for_them_and_keeps_later_ones_out(turn, pool, kube, said):
    with turn() as disruptor, turn() as late:
        with turn() as first, turn() as second:
            first.join(exclusive=False)
            second.join(exclusive=False)
            disruptor.join(exclusive=True)
            assert not said
            alone, inside = pool.submit(disruptor.make_alone), pool.submit(late.join, exclusive=False)
            eventually(lambda: len(said) == 2)
            assert not wait([alone, inside], timeout=0).done
        alone.result(30)
        assert not wait([inside], timeout=1).done
        disruptor.share()
        inside.result(30)
    assert said[0].startswith("Waiting for a run on ")
    assert tickets(kube) == {}


def test_two_sharers_that_both_need_a_repair_take_turns(turn, pool):
    inside, most = set(), []

    def repair(one):
        one.make_alone()
        inside.add(one)
        most.append(len(inside))
        inside.remove(one)
        one.__exit__(None)

    with turn() as first, turn() as second:
        first.join(exclusive=False)
        second.join(exclusive=False)
        list(pool.map(repair, [first, second], timeout=30))
    assert most == [1, 1]


def test_tidying_waits_for_a_run_that_has_the_cluster_alone(turn, pool, kube, api):
    record = ClusterRecord("c", *configure(Settings(kubeconfig=str(api.kubeconfig))), created=True)
    Namespaces(record, kube).create("left-behind", "ended", {})

    def is_swept():
        return is_terminating(kube.get(kinds.NAMESPACE, "", "left-behind"))

    with turn() as disruptor:
        disruptor.join(exclusive=True)
        disruptor.make_alone()
        tidying = pool.submit(tidy, record, Steps(), "ended")
        eventually(lambda: len(tickets(kube)) == 2 or tidying.done())
        assert not is_swept()
    tidying.result(30)
    assert is_swept()


def test_tickets_drawn_at_once_get_different_numbers(turn, pool, kube):
    with contextlib.ExitStack() as stack:
        list(pool.map(lambda one: one.join(exclusive=False), [stack.enter_context(turn()) for _ in range(5)]))
        assert sorted(json.loads(text)["number"] for text in tickets(kube).values()) == [1, 2, 3, 4, 5]


def test_a_silent_holder_is_passed_over_and_hears_of_it(turn, said):
    asleep = turn(silence=3600).__enter__()
    asleep.join(exclusive=True)
    with turn(silence=0.5) as waiter:
        waiter.join(exclusive=False)
    assert "has died. `seatrial gc` there" in said[-1]
    asleep.share()
    with pytest.raises(InfrastructureError, match="another run took its turn"):
        asleep.__exit__(None)


def test_a_holder_that_lives_renews_its_ticket(turn, kube):
    with turn(silence=0.5) as holder:
        holder.join(exclusive=True)
        before = tickets(kube)
        eventually(lambda: tickets(kube) != before)


@pytest.mark.parametrize(
    ("text", "complaint"), [("{", "is damaged"), ("[]", "is damaged"), ('{"version": 2}', "Upgrade")]
)
def test_a_queue_that_cannot_be_read_is_named(turn, kube, text, complaint):
    with turn() as first:
        first.join(exclusive=False)
    put(kube, {"other": text})
    with pytest.raises(UsageError, match=f"{NAME}.*{complaint}"), turn() as second:
        second.join(exclusive=False)
