"""The profile of the sample operator."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from seatrial.api.profile import Profile
from seatrial.api.state import Spec, State
from seatrial.model.connection import Connection, SecretKey
from seatrial.model.images import Recipe
from seatrial.model.objects import Kind, Obj
from seatrial.model.promises import Promises
from seatrial.operators.sample import images
from seatrial.operators.sample.rules import FORCE, KIND, refuses_to_roll
from seatrial.provision.install.parts import Manifests, Part
from seatrial.provision.install.plan import manifest_objects
from seatrial.provision.install.rewrite import rewrite

if TYPE_CHECKING:
    from seatrial.api.database import Database

_MANIFEST = Manifests(Path(__file__).with_name("operator.yaml"))


class Sample(Profile):
    kind: Kind = KIND
    operator_namespace = "sample-operator"
    versions: Sequence[str] = ("17.5", "17.6")
    image = images.POSTGRES
    promises = Promises(upgrade_pause=30, partition_failover=True)
    rules = (refuses_to_roll,)

    def install(self) -> Sequence[Part]:
        return [_MANIFEST]

    def previous_install(self) -> Sequence[Part]:
        previous, current = images.OPERATORS
        return [Manifests(rewrite(list(manifest_objects(_MANIFEST)), {current: previous}.get))]

    def resource(self, spec: Spec) -> Obj:
        content = {"replicas": spec.replicas, "image": spec.image}
        return {"apiVersion": KIND.api_version, "kind": KIND.name, "metadata": {"name": spec.name}, "spec": content}

    def member_labels(self, name: str) -> Mapping[str, str]:
        return {"app.kubernetes.io/name": "sample-postgres", "app.kubernetes.io/instance": name}

    def primary(self, state: State) -> str | None:
        return state.field("status.primary") or None

    def connection(self, name: str) -> Connection:
        user, password = SecretKey(name, "username"), SecretKey(name, "password")
        return Connection(protocol="postgres", service=name, port=5432, user=user, password=password)

    def services(self, spec: Spec) -> Sequence[str]:
        return [spec.name, f"{spec.name}-members"]

    def force(self, database: "Database") -> None:
        database.annotate(FORCE, "true")

    def after_force(self, database: "Database") -> None:
        database.annotate(FORCE, None)

    def _recipes(self) -> Mapping[str, Recipe]:
        return images.recipes(self.versions)
