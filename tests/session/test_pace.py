from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from seatrial.host.locks import locked
from seatrial.session import pace


@pytest.mark.parametrize(("cores", "gib", "workers"), [(2, 24, 8), (8, 8, 4), (1, 2, 2), (64, 512, 24)])
def test_the_workers_fit_the_cores_and_the_memory(cores, gib, workers):
    assert pace.fitting_workers(cores, gib << 30) == workers


def test_a_test_waits_for_a_place_and_lends_its_own_to_one_thread(tmp_path):
    tests = [pace.Places(tmp_path, cores=2, rank=rank) for rank in range(5)]
    held = [test.take() for test in tests[:4]]
    with tests[0].take(), ThreadPoolExecutor() as pool:  # a second namespace in the test's own thread takes none
        lent = pool.submit(tests[0].take).result(30)
        second_thread, fifth_test = pool.submit(tests[0].take), pool.submit(tests[4].take)
        assert not wait([second_thread, fifth_test], timeout=0.5).done
        lent.close()
        held.append(second_thread.result(30))
        assert not fifth_test.done()
        held[1].close()
        held.append(fifth_test.result(30))
    for place in held:
        place.close()


def test_a_test_that_has_given_its_place_back_has_none_to_lend(tmp_path):
    tests = [pace.Places(tmp_path, cores=2, rank=rank) for rank in range(5)]
    tests[0].take().close()
    held = [test.take() for test in tests[1:]]
    with ThreadPoolExecutor() as pool:
        thread = pool.submit(tests[0].take)
        assert not wait([thread], timeout=0.5).done
        held[0].close()
        held.append(thread.result(30))
    for place in held:
        place.close()


def test_a_free_place_is_left_to_an_earlier_test_that_waits(tmp_path):
    first, second, third = (pace.Places(tmp_path, cores=2, rank=rank) for rank in (2, 9, 10))
    with ThreadPoolExecutor() as pool:
        with locked(second._ticket, shared=True):
            later = pool.submit(third.take)
            first.take().close()
            assert not wait([later], timeout=0.5).done
        later.result(30).close()
