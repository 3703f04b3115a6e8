import pytest

from seatrial.plugin.order import dealt


@pytest.mark.parametrize(("workers", "order"), [(2, "adbcefg"), (3, "afbecdg"), (4, "abcdefg")])
def test_each_worker_begins_with_one_of_the_first_tests(workers, order):
    assert "".join(dealt(list("abcdefg"), workers)) == order
