"""The profile of the sample operator."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from seatrial import Connection, Database, Kind, Manifests, Profile, Promises, SecretKey, Spec, State

from .rules import FORCE, KIND, refuses_to_roll

_MANIFEST = Path(__file__).with_name("operator.yaml")


class Sample(Profile):
    kind: Kind = KIND
    operator_namespace = "sample-operator"
    versions: Sequence[str] = ("17.5", "17.6")
    image = "seatrial/sample-postgres:{version}"
    promises = Promises(upgrade_pause=30, partition_failover=True)
    rules = (refuses_to_roll,)

    def install(self) -> Sequence[Manifests]:
        return [Manifests(_MANIFEST)]

    def previous_install(self) -> Sequence[Manifests]:
        previous = _MANIFEST.read_text().replace("sample-operator:0.2", "sample-operator:0.1")
        return [Manifests(list(yaml.safe_load_all(previous)))]

    def resource(self, spec: Spec) -> dict[str, Any]:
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

    def force(self, database: Database) -> None:
        database.annotate(FORCE, "true")

    def after_force(self, database: Database) -> None:
        database.annotate(FORCE, None)
