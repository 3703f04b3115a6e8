"""The checks that a profile adds. proofs/inner/exam.py has one on a real database."""

import pytest

from seatrial import OperatorFailure, Ref, Unsupported, UsageError, Verdict
from seatrial.workload.checks.own import check_own

DB = Ref("Db", "", "db")


def raising(error):
    def check():
        raise error

    return check


@pytest.mark.parametrize(
    ("check", "said"),
    [
        (lambda: True, ("passed", "no_slots", ())),
        (lambda: False, ("failed", "Db/db fails the check no_slots", ())),
        (lambda: Verdict(False, "2 are left"), ("failed", "Db/db fails the check no_slots", ("2 are left",))),
        (raising(OperatorFailure("refused")), ("failed", "Db/db fails the check no_slots", ("refused",))),
        (raising(Unsupported("no such view")), ("not checked", "no_slots: no such view", ())),
    ],
)
def test_each_answer_has_its_line(check, said):
    assert [(c.status, c.text, c.details) for c in check_own([("no_slots", check)], DB, is_whole=True)] == [said]


def test_a_database_that_is_not_whole_is_not_asked():
    [check] = check_own([("no_slots", raising(SystemExit))], DB, is_whole=False)
    assert (check.status, check.text) == ("not checked", "no_slots: Db/db is not whole at the end")


def test_a_check_that_only_asserts_passes_unless_it_raises():
    assert [check.status for check in check_own([("no_slots", lambda: None)], DB, is_whole=True)] == ["passed"]


def test_an_answer_that_is_always_true_is_a_mistake():
    with pytest.raises(UsageError, match="pass no_slots"):
        list(check_own([("no_slots", lambda: (False, "2 are left"))], DB, is_whole=True))
