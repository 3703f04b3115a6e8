"""A full disk or a home that cannot be written gives one clear error, and leaves no broken file."""

import resource
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("room", [0, 20])
def test_init_on_a_full_disk_leaves_no_file_and_works_the_next_time(seatrial, tmp_path, monkeypatch, room):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    monkeypatch.chdir(tmp_path)
    command = [sys.executable, "-B", "-m", "seatrial", "init"]
    done = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True, check=False)
    said = "seatrial: Cannot write e2e/test_sample.py: File too large. Mend that, and run this again.\n"
    assert (done.returncode, done.stderr, list(Path("e2e").iterdir())) == (2, said, [])
    assert seatrial("init")[1].startswith("wrote  e2e/test_sample.py")


def test_init_fills_a_suite_that_is_empty(seatrial, tmp_path):
    (suite := tmp_path / "test_sample.py").touch()
    assert seatrial("init", tmp_path)[0] == 0
    assert "Sample()" in suite.read_text()


@pytest.fixture
def said(tmp_path, monkeypatch):
    """Not even root can write below a file."""
    (file := tmp_path / "a file").touch()
    monkeypatch.setenv("SEATRIAL_HOME", str(file / "home"))
    return f"Cannot write to {file}: Not a directory. * set SEATRIAL_HOME to a folder that is."


@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_home_that_cannot_be_written_ends_a_run_with_one_error(pytester, said, workers):
    pytester.makepyfile("import pytest\n@pytest.mark.parametrize('n', range(9))\ndef test_it(cluster, n): pass")
    result = pytester.runpytest_subprocess("-n", workers, "-rN")
    lines = pytest.LineMatcher([*result.outlines, *result.errlines])
    lines.fnmatch_lines([f"*{said}"])
    lines.no_re_match_line(".*(Traceback|INTERNALERROR|harness/seatrial|NotADirectoryError)")
    assert result.ret == (pytest.ExitCode.USAGE_ERROR if workers == "0" else pytest.ExitCode.INTERRUPTED)
    assert lines.str().count("Cannot write to") <= 2  # as it happens, and at the end


def test_and_so_it_does_the_command(seatrial, said):
    code, _, errors = seatrial("up")
    assert code == 2
    pytest.LineMatcher([errors.strip()]).fnmatch_lines([f"seatrial: {said}"])
