"""What a command says and returns when something goes wrong."""


def test_an_option_of_the_command_itself_has_no_prefix(seatrial):
    code, _, errors = seatrial("explain", "-", "--profile", "no_such_module:Name")
    assert code == 2
    assert errors.startswith("seatrial: --profile=no_such_module:Name")


def test_an_option_that_goes_to_pytest_keeps_its_prefix(seatrial, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "reports").write_text("a file")
    code, _, errors = seatrial("repeat", 1, "test_it.py")
    assert code == 2
    assert errors.endswith("Name another with --seatrial-reports.\n")


def test_repeat_fails_if_pytest_was_killed(seatrial, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "test_it.py").write_text("import os\ndef test_it(): os.kill(os.getpid(), 9)")
    code, output, _ = seatrial("repeat", 1, "test_it.py", "-p", "no:hypothesispytest")
    assert (code, "1 of 1: FAILED" in output) == (1, True)
