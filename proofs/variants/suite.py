"""The shipped scenarios on a broken sample operator. `--seatrial-set flaw=NAME` chooses how it is broken."""

from pathlib import Path

from seatrial import Lifecycle, Manifests, Sample
from seatrial.install.plan import manifest_objects

SOURCE = Path(__file__).with_name("flawed_operator.py").read_text()


class Flawed(Sample):
    flaw = ""

    def install(self):
        return self._flawed(super().install())

    def previous_install(self):
        return self._flawed(super().previous_install())

    def _flawed(self, parts):
        objects = list(manifest_objects(parts[0]))
        [container] = next(obj for obj in objects if obj["kind"] == "Deployment")["spec"]["template"]["spec"][
            "containers"
        ]
        kopf = "python3 -u -m kopf run --standalone -A --liveness=http://0.0.0.0:8080/healthz /tmp/flawed.py"
        container["command"] = ["sh", "-c", f'printf %s "$SOURCE" > /tmp/flawed.py && exec {kopf}']
        container["env"] = [{"name": "FLAW", "value": self.flaw}, {"name": "SOURCE", "value": SOURCE}]
        return [Manifests(objects)]


class TestFlawed(Lifecycle):
    profile = Flawed()
