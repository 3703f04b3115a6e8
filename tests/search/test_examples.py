"""What the searches take from an operator's examples."""

import codecs

import pytest

from seatrial import Sample, UsageError
from seatrial.search.awkward import TEXTS
from seatrial.search.changes.catalogue import Catalogue, mined_changes, reasons_to_leave
from seatrial.search.changes.examples import Examples
from seatrial.search.changes.schema import Field
from seatrial.search.texts.places import places_in

EXAMPLES = """
apiVersion: sample.seatrial.dev/v1
kind: Postgres
metadata: {name: shop}
spec:
  replicas: 5
  peers: [{name: far, ca: {name: somebody-elses}}]
  backup: {s3: {bucket: theirs}}
---
apiVersion: sample.seatrial.dev/v1
kind: Postgres
metadata: {name: shop-two}
spec:
  peers: [{name: shop, host: shop-rw.default, ca: {name: shop-ca}}]
  users: [{name: shopper, secret: shop-two-login}]
---
{apiVersion: v1, kind: Secret, metadata: {name: shop-two-login, namespace: theirs}, stringData: {password: x}}
---
{apiVersion: v1, kind: Secret, metadata: {name: unused}}
"""
PEERS = [{"name": "db", "host": "db-rw.default", "ca": {"name": "db-ca"}}]
USERS = [{"name": "shopper", "secret": "db-login"}]
TYPES = {"replicas": "integer", "peers": "array", "users": "array", "backup": "object", "note": "string"}
SPEC = Field(("spec",), {"properties": {key: {"type": name} for key, name in TYPES.items()}}, {"replicas": 3})


@pytest.fixture
def profile(tmp_path):
    (tmp_path / "all.yaml").write_bytes(codecs.BOM_UTF8 + EXAMPLES.replace("\n", "\r\n").encode())
    (tmp_path / "values.yaml").write_text("replicas: 3")
    return Sample(examples=tmp_path)


def test_the_parts_name_our_database_and_bring_their_secrets(profile):
    found = Examples.of(profile)
    assert found.parts[-2:] == [("peers", PEERS), ("users", USERS)]
    assert [obj["metadata"] for obj in found.named] == [{"name": "db-login"}]
    [check] = found.checks()
    assert (check.status, "values.yaml" in check.details[0]) == ("not checked", True)


def test_a_part_that_sizes_the_database_or_calls_a_cloud_is_left(profile):
    catalogue = Catalogue.of(SPEC, profile, Examples.of(profile).parts)
    assert [change.field.name for change in catalogue.changes] == ["spec.peers", "spec.peers", "spec.users"]


@pytest.mark.parametrize(
    ("name", "reason"), [("spec.replica.enabled", "that stop the database"), ("spec.replication.replica.maxLag", "")]
)
def test_a_switch_to_follow_another_database_is_left_and_the_settings_of_replicas_are_not(name, reason):
    assert reasons_to_leave(Sample())(Field(tuple(name.split(".")), {})) == reason


def test_a_text_goes_into_the_example_whose_references_hold(profile):
    mined = list(mined_changes(SPEC, profile, Examples.of(profile).parts))
    places = {place.name: place for place in places_in(SPEC, profile, mined, {"db-ca"})}
    assert next(iter(places)) == "spec.note"
    assert places["spec.note"].holding(TEXTS["quote"]).value == TEXTS["quote"]
    assert places["spec.peers[0].name"].holding("..").value == [PEERS[0] | {"name": ".."}]
    assert mined[1].value == PEERS


@pytest.mark.parametrize(("content", "why"), [("", "Name the folder"), ("a:\n\tb: 1", "indented with a tab")])
def test_a_folder_without_an_example_is_an_error(tmp_path, content, why):
    (tmp_path / "db.yaml").write_text(content)
    with pytest.raises(UsageError, match=f"Sample.examples: no manifest under .* holds a Postgres .*{why}"):
        Examples.of(Sample(examples=tmp_path))
