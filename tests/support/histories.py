"""A simulated database with its clients, whose ledger a test can spoil."""

import itertools
import json
import random

from seatrial import Promises
from seatrial.workload.checks import check_history
from seatrial.workload.checks.case import Case, Hit
from seatrial.workload.history import History
from seatrial.workload.ledger import add_line
from seatrial.workload.pod.ledger import as_ranges
from seatrial.workload.pod.writer import IDS_PER_STREAM, SERVICE

MEMBERS = ("db-0", "db-1", "db-2")


def history_of(*entries, stall=6):
    history = History(stall)
    for entry in entries:
        add_line(history, json.dumps(entry))
    return history


def read_ledger(path, stall):
    history = History(stall)
    with path.open() as file:
        for line in itertools.islice(file, 1, None):
            add_line(history, line)
    return history


class Simulation:
    """Sound unless told otherwise: writes overlap, some fail, replicas lag, and the primary changes."""

    def __init__(self, seed):
        self.random, self.now = random.Random(seed), 1000.0
        self.entries, self.hits = [["S", self.now]], []
        self.primary, self.rows, self.by_outcome = MEMBERS[0], set(), {letter: [] for letter in "AWRU"}
        self._next = [stream * IDS_PER_STREAM + 1 for stream in range(4)]

    def run(self, failovers=1):
        for term in range(failovers + 1):
            if term:
                self.fail_over()
            self.work()
        return self

    def work(self):
        for letter in "ARU":
            self.write(letter)
        for _ in range(self.random.randint(20, 60)):
            self.write(self.random.choices("ARU", (20, 1, 1))[0])
            if self.random.random() < 0.2:
                self.read(self.random.choice((SERVICE, *MEMBERS)))
        self.read()

    def fail_over(self):
        began = self.now
        for _ in range(5):
            self.now += 1
            self.write("R")
        self.hits.append(Hit(self.primary, began, self.now))
        self.primary = self.random.choice([member for member in MEMBERS if member != self.primary])

    def write(self, outcome, member=None, *, lands=None):
        stream = self.random.randrange(4)
        number, self._next[stream] = self._next[stream], self._next[stream] + 1
        start, end = self.now - self.random.uniform(0, 0.015), self._tick()
        error = "" if outcome == "A" else "it failed"
        self.entries.append([outcome, f"w{stream + 1}", start, end, f"id of {member or self.primary}", number, error])
        self.by_outcome[outcome].append(number)
        if lands or (lands is None and (outcome in "AW" or (outcome == "U" and self.random.random() < 0.5))):
            self.rows.add(number)
        return number

    def read(self, asked=SERVICE, *, without=(), member=None, letter="G", altered=()):
        is_primary = bool(member) or asked in (SERVICE, self.primary)
        rows = self.rows - set(without)
        if not is_primary and letter == "G":
            rows -= set(self.by_outcome["A"][-self.random.randint(1, 9) :])
        name, wrong = f"id of {member or asked or self.primary}", as_ranges(altered) if letter == "V" else None
        self.entries.append([letter, asked, self._tick(), self._tick(), name, is_primary, as_ranges(rows), wrong, ""])

    def some(self, outcome):
        return self.random.sample(
            self.by_outcome[outcome], self.random.randint(1, min(5, len(self.by_outcome[outcome])))
        )

    def checks(self, *, behind=None, altered=(), **promises):
        for asked in (SERVICE, *MEMBERS):
            self.read(asked, letter="V", without=(behind or {}).get(asked, ()), altered=altered)
        return check_history(self.case(**promises))

    def case(self, **promises):
        return Case(subject="Db/db", history=history_of(*self.entries), promises=Promises(**promises), hits=self.hits)

    def _tick(self):
        self.now += 0.02
        return self.now
