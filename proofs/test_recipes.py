"""The examples of docs/how-to/recipes.md, on a real cluster."""

import re

from proofs.runs import ROOT, PytestRun


def test_every_recipe_passes(kept, tmp_path):
    page = (ROOT / "docs/how-to/recipes.md").read_text()
    for name, text in re.findall(r"^```python\n# e2e/(\S+)\n(.*?)^```$", page, re.M | re.S):
        (tmp_path / name).write_text(text)
    run = PytestRun(tmp_path / "run", *sorted(tmp_path.glob("test_*.py")), "-n", "2").finished()
    assert run.statuses() == dict.fromkeys(re.findall(r"^def (test_\w+)", page, re.M), "passed")
    assert re.search(r"after the patch of Postgres/db, .*: Pod/db-0, StatefulSet/db\n", run.output)
