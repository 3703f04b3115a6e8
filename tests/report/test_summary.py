"""`seatrial summary` on many, odd and damaged results."""

import json


def write(folder, number, **result):
    (folder / f"{number}-result.json").write_text(json.dumps({"name": f"t{number}", "status": "passed"} | result))


def test_it_stays_short_and_a_clusters_text_stays_text(seatrial, tmp_path):
    for number in range(500):
        write(tmp_path, number, status="failed", statusDetails={"message": "![x](http://a) <img> @all\n# more"})
    lines = seatrial("summary", tmp_path)[1].splitlines()
    assert (lines[0], lines[-1]) == ("## seatrial: 500 failed", "... and 490 more failed or broken tests.")
    assert (len(lines), lines[4]) == (43, r"\!\[x\](http:\/\/a) \<img\> \@all")


def test_a_damaged_result_is_counted_and_named(seatrial, tmp_path):
    write(tmp_path, 1)
    write(tmp_path, 2, statusDetails=[])
    (tmp_path / "3-result.json").write_text('{"name": "x", "sta')
    assert seatrial("summary", tmp_path)[1] == (
        "## seatrial: 2 unreadable, 1 passed\n\n### Unreadable results\n\n- 2-result.json\n- 3-result.json\n"
    )


def test_without_results_it_says_how_to_get_them(seatrial, tmp_path):
    code, _, errors = seatrial("summary", tmp_path)
    assert (code, errors.endswith("Run pytest with --alluredir first.\n")) == (2, True)
