"""What the search of settings chooses, against a real PostgreSQL. Any miss here would be blamed on an operator."""

import contextlib
from unittest.mock import MagicMock

import pytest

from seatrial import Unsupported, WaitTimeout
from seatrial.search.settings import trial
from seatrial.search.settings.catalogue import Variable, variables_of
from seatrial.search.settings.values import OWN, Assignment, awkward, is_same, other_value, reason_to_leave
from seatrial.search.subject import Unusable
from tests.support.databases import Postgres
from tests.support.needs import eventually


@pytest.fixture
def server():
    with contextlib.closing(Postgres()) as made:
        yield made


def unlike(server, batch):
    now = variables_of("postgres", server.run, [each.name for each in batch if each.is_awkward])
    return [each for each in batch if not is_same(now[each.name].value, each.value, now[each.name].type)]


def test_the_database_takes_every_chosen_value_and_gives_it_back(server):
    before = variables_of("postgres", server.run)
    usable = [each for each in before.values() if not each.needs_restart and not reason_to_leave(each, "")]
    batch = [*(Assignment(each.name, other_value(each)) for each in usable), *awkward([])]
    assert len(usable) > 80
    assert unlike(server, batch) == batch

    def quoted(text):
        return text.replace("\\", "\\\\").replace("'", "''").replace("\n", "\\n")

    lines = [f"{name} = '{quoted(value)}'\n" for name, value in batch]
    (server.folder / "data/postgresql.auto.conf").write_text("".join(lines), encoding="utf-8")
    server.run("select pg_reload_conf()")
    eventually(lambda: unlike(server, batch) != batch)
    assert unlike(server, batch) == []


def test_a_setting_that_the_profile_sets_is_left():
    variable = Variable("work_mem", "4096", "integer", "64", "100000")
    assert reason_to_leave(variable, '{"parameters": {"work_mem": "4MB"}}') == OWN
    assert not reason_to_leave(variable, '{"parameters": {"maintenance_work_mem": "4MB"}}')


@pytest.mark.parametrize(("value", "other"), [("8", "16"), ("0", ""), ("-1", ""), ("51", "")])
def test_a_number_is_doubled_within_its_range(value, other):
    assert other_value(Variable("size", value, "integer", "-1", "100")) == other


def test_a_database_with_no_catalogue_is_skipped():
    with pytest.raises(Unsupported, match="only PostgreSQL and MariaDB"):
        variables_of("mysql", lambda _: [("8.0.33",)])


@pytest.mark.parametrize(("stuck_after", "error"), [("80", Unusable), (None, WaitTimeout)], ids=["set", "removed"])
def test_only_a_value_that_is_still_set_excuses_an_unready_database(monkeypatch, stuck_after, error):
    db, applied = MagicMock(), []
    db.profile.apply_setting = lambda _, name, value: applied.append(value)

    def wait(*_):
        if applied[-1] == stuck_after:
            raise WaitTimeout("it is still rolling")

    monkeypatch.setattr(trial, "under_the_workload", contextlib.nullcontext)
    monkeypatch.setattr(trial, "supports", lambda *_: True)
    monkeypatch.setattr(trial.Trials, "_await", wait)
    with pytest.raises(error, match="still rolling"):
        trial.Trials({}).play([Assignment("max_connections", "80")], db)
