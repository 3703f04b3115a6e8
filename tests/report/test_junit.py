"""`seatrial flakes` on JUnit XML, in the shapes that Ginkgo 2 and Chainsaw give it."""

import json
import shutil
from xml.sax.saxutils import escape, quoteattr

import pytest

PASSED, SKIPPED = "", '<skipped message="skipped"></skipped>'
RETRIED = "<system-err>&#xA;Attempt #1 Failed.  Retrying ↺ @ 12/27/26 07:51:47.147&#xA;</system-err>"


def failed(text):
    message = f"Unexpected error:&#xA;    &lt;*errors.errorString | 0x2b5a&gt;: &#xA;    \ufffd[31m{text}\ufffd[0m"
    return f'<failure message="{message}" type="failed">[FAILED] in [It]</failure>'


def suite(name, day, cases, classname=""):
    owner = f' classname="{classname}"' if classname else ""
    listed = "".join(f'<testcase name="{case}"{owner}>{content}</testcase>' for case, content in cases)
    return f'<testsuite name="{name}" timestamp="2026-12-{day:02}T07:51:47">{listed}</testsuite>'


def write(file, *suites):
    file.parent.mkdir(exist_ok=True)
    file.write_text(f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites>{"".join(suites)}</testsuites>')
    return file


def ginkgo(file, day, **specs):
    cases = [("[BeforeSuite]", PASSED), *((f"[It] {name}", content) for name, content in specs.items())]
    return write(file, suite("e2e", day, cases, classname="e2e"))


@pytest.fixture
def flakes(seatrial):
    return lambda *arguments: json.loads(seatrial("flakes", *arguments, "--json")[1])


def verdicts(summary):
    return {test["name"]: test["verdict"] for test in summary["tests"]}


def test_ginkgos_reports_are_judged_in_the_order_of_their_times(flakes, tmp_path):
    ginkgo(tmp_path / "c.xml", 1, starts=PASSED, scales=RETRIED, restores=SKIPPED)
    ginkgo(tmp_path / "b.xml", 2, starts=failed("pod db-7f9 refused"), scales=PASSED, restores=SKIPPED)
    ginkgo(tmp_path / "a.xml", 3, starts=failed("pod db-2c4 refused"), scales=PASSED, restores=SKIPPED)
    summary = flakes(tmp_path)
    assert verdicts(summary) == {
        "e2e#[It] starts": "broken",
        "e2e#[It] scales": "flaky",
        "e2e#[BeforeSuite]": "passing",
    }
    assert summary["not_judged"] == ["e2e#[It] restores"]
    assert summary["tests"][0]["since"]["run"].endswith("/b.xml")
    [signature] = summary["tests"][0]["signatures"]
    assert signature["signature"] == "Unexpected error: <*errors.errorString | <id>>: pod <name> refused"


def test_shards_that_skip_each_others_specs_are_one_run(flakes, tmp_path):
    for day in (1, 2):
        ginkgo(tmp_path / f"night-{day}/1.xml", day, starts=PASSED, scales=SKIPPED)
        ginkgo(tmp_path / f"night-{day}/2.xml", day, starts=SKIPPED, scales=PASSED)
    (tmp_path / "coverage.xml").write_text("<coverage/>")
    assert [run["run"] for run in flakes(tmp_path)["runs"]] == ["night-1", "night-2"]


def test_chainsaws_steps_are_told_apart_by_their_test_and_a_repeated_name_is_no_rerun(flakes, tmp_path):
    file = write(
        tmp_path / "chainsaw-report.xml",
        suite("backup", 1, [("assert", PASSED), ("assert", '<failure message="no such pod"></failure>')]),
        suite("scale", 1, [("assert", PASSED)]),
        suite("rerun", 1, [("it", failed("once")), ("it", PASSED)]),
    )
    assert verdicts(flakes(file)) == {"backup#assert": "new", "scale#assert": "passing", "rerun#it": "flaky"}


def test_a_report_without_times_counts_once_although_it_was_copied(flakes, tmp_path):
    file = write(tmp_path / "junit.xml", '<testsuite><testcase classname="a" name="b"><error/></testcase></testsuite>')
    first = flakes(file, "--history", tmp_path / "history")
    assert flakes(shutil.copy(file, tmp_path / "copy.xml"), "--history", tmp_path / "history") == first
    assert verdicts(first) == {"a#b": "new"}


@pytest.mark.parametrize("text", ["", "<testsuites><testsuite>", '<?xml version="1.0" encoding="x"?><testsuite/>'])
def test_a_broken_report_is_named_and_skipped(seatrial, tmp_path, text):
    ginkgo(tmp_path / "good.xml", 1)
    (tmp_path / "cut.xml").write_text(text)
    code, output, errors = seatrial("flakes", tmp_path)
    assert (code, output, "cut.xml: it is truncated" in errors) == (0, "1 run(s), 1 test(s): 1 passing\n", True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_saved_on_windows_reads_the_same(flakes, tmp_path, encoding):
    file = ginkgo(tmp_path / "report.xml", 1, starts=failed("refused"), scales=RETRIED)
    clean, text = flakes(file), file.read_text().replace("UTF-8", encoding.removesuffix("-sig"))
    file.write_text(text, encoding=encoding, newline="\r\n")
    assert flakes(file) == clean


@pytest.mark.parametrize(
    ("shape", "name"),
    [
        ('<testsuite name="{}"><testsuite name="db">{}</testsuite></testsuite>', "{}.db#it"),
        ('<testsuite name="db" package="/src/test/{}">{}</testsuite>', "{}.db#it"),
    ],
    ids=["kuttl", "ginkgo"],
)
def test_like_named_tests_of_two_suites_are_two_tests(shape, name, flakes, tmp_path):
    case = '<testcase classname="db" name="it">{}</testcase>'
    file = write(tmp_path / "a.xml", shape.format("a", case.format("<failure/>")), shape.format("b", case.format("")))
    assert verdicts(flakes(file)) == {name.format("a"): "new", name.format("b"): "passing"}


GO_ERROR = '    <*fmt.wrapError | 0x2320b9>: \n    no quota\n    {\n        msg: "no quota",\n    }'
GO_LOG = "=== RUN   TestIt\n    a_test.go:17: creating\n    a_test.go:18: waiting\n    a_test.go:19: "


@pytest.mark.parametrize(
    ("message", "text", "signature"),
    [
        (
            f"Timed out after 0.050s.\nThe function passed to Eventually failed at /a_test.go:11 with:\n"
            f"Unexpected error:\n{GO_ERROR}\noccurred",
            "",
            "Timed out after Ns. Unexpected error: <*fmt.wrapError | <id>>: no quota occurred",
        ),
        (
            "",
            "[FAILED] the phase\nExpected\n    <string>: Pending\nto equal\n    <string>: Running\nIn [It] at: a.go",
            "the phase Expected <string>: Pending to equal <string>: Running",
        ),
        (
            "failed in step 2-scale",
            "resource Pod:kuttl-test-apparent-gelding/db: .status.phase: value mismatch",
            "resource Pod:<name>/db: .status.phase: value mismatch",
        ),
        (
            "Failed",
            f"{GO_LOG}\n        \tError Trace:\t/a_test.go:19\n        \tError:      \tReceived unexpected error:\n"
            "        \t            \tno quota\n        \tTest:       \tTestIt\n--- FAIL: TestIt (0.00s)\n",
            "Received unexpected error: no quota",
        ),
        ("Failed", f"{GO_LOG}no quota\n--- FAIL: TestIt (0.00s)\n", "no quota"),
        ("cannot scale: " * 40 + "no quota", "", ": cannot scale: no quota"),
    ],
    ids=["gomega", "ginkgo-text", "kuttl", "testify", "go", "wrapped"],
)
def test_a_signature_reaches_the_error(message, text, signature, flakes, tmp_path):
    failure = f"<failure message={quoteattr(message)}>{escape(text)}</failure>"
    [test] = flakes(write(tmp_path / "a.xml", suite("e2e", 1, [("it", failure)])))["tests"]
    found = test["signatures"][0]["signature"]
    assert (found if " ... " not in found else found[-len(signature) :]) == signature
