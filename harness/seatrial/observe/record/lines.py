"""A container's log lines, as the API server gives them and a recording keeps them."""

from seatrial.model.objects import parse_time
from seatrial.model.snapshot import LogLine

TAIL_LINES = 400


def parse_line(stamped: str) -> LogLine:
    stamp, _, text = stamped.partition(" ")
    return LogLine(parse_time(stamp), text)


def shortened(line: str, width: int) -> str:
    """The dots let the redactor find a secret that is cut in two."""
    return line if len(line) <= width else f"{line[: width - 3]}..."
