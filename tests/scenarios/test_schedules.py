"""A schedule in an example is made to fire during the test."""

import pytest

from seatrial.scenarios.schedules import due_soon

NOW = 1_800_000_000 + 5 * 60 + 55  # 55 s after five past the hour


@pytest.mark.parametrize(
    ("given", "made", "seconds"),
    [
        ("0 0 0 * * *", "3 6 * * * *", 8),
        ("*/30 2 * * MON-FRI", "7 * * * *", 65),
        ("10 copies of a long file", "10 copies of a long file", 0),
        ("host all all all md5", "host all all all md5", 0),
    ],
)
def test_only_a_schedule_is_changed(given, made, seconds):
    assert due_soon([{"spec": {"when": given}}], NOW) == ([{"spec": {"when": made}}], NOW + seconds)
