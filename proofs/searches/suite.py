"""The searches on a sample operator with subtle flaws. `--seatrial-set flaw=NAME+NAME` chooses which."""

from pathlib import Path

from proofs.variants.suite import Flawed
from seatrial import Manifests, Resilience, Searches
from seatrial.provision.install.plan import manifest_objects

RIGHTS = {"apiGroups": [""], "resources": ["secrets", "services", "pods"], "verbs": ["patch", "watch"]}


class SubtlyFlawed(Flawed):
    source = Path(__file__).with_name("flawed_operator.py").read_text()

    def _flawed(self, parts):
        objects = list(manifest_objects(super()._flawed(parts)[0]))
        next(obj for obj in objects if obj["kind"] == "ClusterRole")["rules"].append(RIGHTS)
        return [Manifests(objects)]


class TestSearches(Searches):
    profile = SubtlyFlawed()


class TestScenarios(Resilience):
    profile = SubtlyFlawed()
