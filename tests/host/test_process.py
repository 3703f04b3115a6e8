"""Running a program with files at its ends."""

import io
import random

import pytest

from seatrial.host import process

CONTENT = random.Random(0).randbytes(3 << 20)


def test_bytes_pass_through_unchanged_and_in_pipes(tmp_path):
    (tmp_path / "in").write_bytes(CONTENT)
    with (tmp_path / "in").open("rb") as source, (tmp_path / "out").open("wb") as target:
        command = ["sh", "-c", "test -p /dev/stdin && test -p /dev/stdout && cat"]
        assert process.run(command, timeout=60, stdin=source, stdout=target) == ""
    assert (tmp_path / "out").read_bytes() == CONTENT


def test_a_program_that_stops_reading_is_judged_by_its_exit_code():
    assert process.run(["echo", "enough"], timeout=60, stdin=io.BytesIO(CONTENT)) == "enough\n"
    with pytest.raises(process.CommandError, match="exited with 3:\n  no"):
        process.run(["sh", "-c", "echo no >&2; exit 3"], timeout=60, stdin=io.BytesIO(CONTENT))


@pytest.mark.parametrize("size", [1, len(CONTENT)])
def test_a_full_disk_is_named(size):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(28, "No space left on device")

    with pytest.raises(process.CommandError, match="No space left on device"):
        process.run(["cat"], timeout=60, stdin=io.BytesIO(CONTENT[:size]), stdout=Full())
