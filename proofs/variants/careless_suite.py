"""The shipped scenarios on a sample operator with a flaw of careless_operator.py."""

from pathlib import Path

from proofs.variants.suite import Flawed
from seatrial import Manifests, Resilience
from seatrial.provision.install.plan import manifest_objects

SOURCE = Path(__file__).with_name("careless_operator.py").read_text()


class Careless(Flawed):
    def install(self):
        objects = list(manifest_objects(super().install()[0]))
        pod = next(obj for obj in objects if obj["kind"] == "Deployment")["spec"]["template"]["spec"]
        next(entry for entry in pod["containers"][0]["env"] if entry["name"] == "SOURCE")["value"] = SOURCE
        return [Manifests(objects)]


class TestCareless(Resilience):
    profile = Careless()
