"""Pure functions from what was recorded to passed, failed, allowed or not checked."""

from seatrial.model.checks import Check
from seatrial.workload.checks import edits, members, reads, rows
from seatrial.workload.checks.case import Case

_IN_ORDER_OF_GRAVITY = (
    rows.none_lost,
    rows.none_altered,
    edits.none_undone,
    edits.schema_kept,
    rows.none_invented,
    members.one_writer,
    rows.none_rejected_and_present,
    reads.none_seen_and_gone,
    reads.none_warned_and_gone,
    reads.primary_reads_fresh,
    members.same_rows,
)


def check_history(case: Case) -> list[Check]:
    return [check for function in _IN_ORDER_OF_GRAVITY for check in function(case)]
