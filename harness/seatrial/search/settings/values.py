"""Chooses a value for each setting that a sound database can run with."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from seatrial.search.awkward import TEXTS
from seatrial.search.settings.catalogue import OWN_PREFIX, Variable

_LEFT_ALONE = {
    "that name a place or a member": r"port$|_id$|permissions|_mode$|^(cluster|bonjour|ssl|tls|skip_|bind)|socket",
    "that decide what is durable or replicated": (
        "sync|flush_(log|method)|doublewrite|full_page|wal_l(evel|og)|archive|recover|standby$|restart_after"
        "|ignore_|zero_damaged|gtid|binlog|log_bin|relay|slave|rpl_|wsrep|replication_role|fast_shutdown"
    ),
    "that change what clients may do": (
        "read_only|autocommit|isolation|deferrable|exit_on|encoding|password|secure|strings|bytea|completion_type"
        "|^old|^sql_|foreign_key|unique_checks|case_table|oids|client_min|proxy|_handling$"
    ),
    "that flood the log": r"^(debug|trace|general|slow|innodb_status)_|^log_(?!.*(size|age|length)$)|_log$|jit_(d|p)",
    "that are fixed when the data is made": "(page|block)_size|undo_tablespaces",
    "that depend on the machine": r"huge_page|large_page|memlock|memory_type|stack|_aio$|numa|^core_|abort",
}
NO_VALUE, OWN = "with no safe value", "that the profile sets"


class Assignment(NamedTuple):
    name: str
    value: str

    def __str__(self) -> str:
        return f"{self.name if self.name.isprintable() else json.dumps(self.name)} = {_shown(self.value)}"

    @property
    def is_awkward(self) -> bool:
        """Any database can run with it, so it is the operator's fault if one cannot."""
        return self.name.startswith(OWN_PREFIX)

    @property
    def smuggled(self) -> str:
        """The setting that its name would set, if that were written to a file as it is."""
        return self.name.rpartition("\n")[2] if "\n" in self.name else ""


def reason_to_leave(variable: Variable, resource: str) -> str:
    """`resource` is the text of the profile's. Removing a setting of its own would not bring its value back."""
    reasons = [OWN] if re.search(rf"\b{re.escape(variable.name)}\b", resource) else []
    reasons += [why for why, names in _LEFT_ALONE.items() if re.search(names, variable.name)]
    return reasons[0] if reasons else "" if other_value(variable) else NO_VALUE


def other_value(variable: Variable) -> str:
    """Twice a number, which outlives any rounding. Zero and less tend to mean off or automatic, and are left."""
    if variable.type == "enum" and not variable.needs_restart:
        return next((each for each in (variable.choices or "").split(",") if each != variable.value), "")
    if variable.type in ("integer", "real") and variable.high and re.fullmatch(r"[\d.]+", variable.value):
        doubled = 2 * (int(variable.value) if variable.type == "integer" else float(variable.value))
        return str(doubled) if 0 < doubled <= min(float(variable.high), 2**31 - 1) else ""
    return ""


def awkward(plain: Sequence[Assignment]) -> Iterator[Assignment]:
    """Texts under names of our own, and a name that holds a whole line and then one of the `plain` settings."""
    yield from (Assignment(OWN_PREFIX + name, text) for name, text in TEXTS.items())
    for victim in plain[:1]:
        yield Assignment(f"{OWN_PREFIX}name = 1\n{victim.name}", victim.value)


def is_same(one: str, other: str, type_: str) -> bool:
    if type_ == "real":
        return abs(float(one) - float(other)) <= 1e-5 * abs(float(other))  # a database shows six digits
    return one.lower() == other.lower() if type_ == "enum" else one == other


def _shown(text: str) -> str:
    return json.dumps(text if len(text) < 60 else f"{text[:20]}... ({len(text)} characters)", ensure_ascii=False)
