charts/acme-operator/Chart.yaml: |
  {apiVersion: v2, name: acme-operator, version: 1.0.0}
clusters/gke.yaml: |
  # A zonal GKE Standard cluster. docs/gke.md lists every key.
  apiVersion: seatrial.dev/v1
  kind: GkeCluster
  # The project comes from SEATRIAL_GKE_PROJECT unless a copy of this file sets `project`.
  zones: [us-central1-a, us-central1-b, us-central1-c, us-central1-f]
  machineType: e2-standard-4
  nodes: 3
  diskSizeGb: 50
  lifetimeHours: 12
crd.yaml: |
  {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {
      group: example.com, names: {kind: Widget, plural: widgets}, scope: Namespaced, versions: [{name: v1, schema: {
            openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}, served: true, storage: true,
          subresources: {status: {}}}]}}
e2e/acme.py: |
  from pathlib import Path

  from seatrial import Connection, Helm, Kind, Profile, SecretKey

  HERE = Path(__file__).parent


  class Acme(Profile):
      kind = Kind("acme.example.com/v1", "AcmeDB")
      operator_namespace = "acme-system"
      versions = ("17.5", "17.6")  # created at the first, upgraded to the second
      image = "acme/postgres:{version}"

      def install(self):
          return [Helm(HERE / "../charts/acme-operator")]

      def resource(self, spec):
          return {
              "apiVersion": "acme.example.com/v1",
              "kind": "AcmeDB",
              "metadata": {"name": spec.name},
              "spec": {"replicas": spec.replicas, "image": spec.image},
          }

      def member_labels(self, name):
          return {"app.kubernetes.io/instance": name}

      def connection(self, name):
          password = SecretKey(f"{name}-login", "password")
          return Connection(protocol="postgres", service=name, port=5432, user="postgres", password=password)

      def primary(self, state):
          return state.field("status.primary")

      def force(self, database):
          database.annotate("acme.example.com/force", "true")
e2e/client.py: |
  import json
  import urllib.request


  def _call(target, method, path):
      request = urllib.request.Request(f"http://{target.host}:{target.port}/{target.table}/{path}", method=method)
      with urllib.request.urlopen(request, timeout=target.timeout) as response:
          return response.read()


  def write(target, number):
      _call(target, "PUT", number)


  def read_all(target):
      return json.loads(_call(target, "GET", ""))
e2e/gke.yaml: |
  apiVersion: seatrial.dev/v1
  kind: GkeCluster
  project: my-project
  zones: [europe-west4-a, europe-west4-b]
  lifetimeHours: 4
  labels: {team: storage}
e2e/kind.yaml: |
  kind: Cluster
  apiVersion: kind.x-k8s.io/v1alpha4
  nodes:
    - role: control-plane
    - role: worker
    - role: worker
e2e/licensed.py: |
  from acme import Acme

  from seatrial import Depth, Finding, Ref


  def lacks_licence(snapshot):
      for database in snapshot.all("AcmeDB"):
          if database.get("status", {}).get("phase") == "Unlicensed":
              yield Finding(
                  cause="acme.unlicensed",
                  object=Ref.of(database),
                  summary=f"{Ref.of(database)} has no licence, so the operator makes no pods",
                  advice="create the Secret acme-licence",
                  depth=Depth.ROOT,
                  grace=30,
              )


  class Licensed(Acme):
      rules = (lacks_licence,)
e2e/quarantine.yaml: |
  version: 1
  flaky:
    - test: TestAcme::test_node_reboot
      reason: the election sometimes takes two rounds
      expires: 2030-01-31
  skips:
    - test: test_operator_upgrade
      says: has no previous_install()
      reason: there is no previous release yet
e2e/test_acme.py: |
  import pytest
  from acme import Acme

  from seatrial import Essentials, ready

  profile = Acme()  # for the whole module; a class may set its own


  class TestAcme(Essentials):  # Lifecycle is every scenario
      pass


  def test_a_setting_changes_without_loss(database):
      db = database()  # returns once it answers through its Service
      with db.writing() as writes:
          db.patch({"spec": {"maxConnections": 200}})
          db.wait(ready)
      writes.assert_none_lost()


  @pytest.mark.disruptive  # every test that injects a fault needs it
  def test_writes_outlive_the_operator(database, cluster):
      db = database()
      with db.writing() as writes, cluster.operator_cut_off(seconds=30):
          writes.wait_flowing()
      writes.assert_none_lost()
e2e/test_acme_http.py: |
  from pathlib import Path

  from acme import Acme

  from seatrial import Connection, Essentials, Promises


  class AcmeOverHttp(Acme):
      promises = Promises(durable=False, api_outage_pause=None)

      def connection(self, name):
          return Connection(protocol=Path(__file__).with_name("client.py"), service=name, port=8080)


  class TestOverHttp(Essentials):
      profile = AcmeOverHttp(replicas=2)
e2e/test_cnpg.py: |
  import pytest

  from seatrial import CloudNativePG, Lifecycle, has_new_primary, ready

  profile = CloudNativePG()


  class TestLifecycle(Lifecycle):  # every shipped scenario
      pass


  @pytest.mark.disruptive
  def test_failover_keeps_writes(database, cluster):
      db = database(replicas=3)
      with db.writing() as writes:
          with cluster.node_down(db.primary().node):
              db.wait(has_new_primary)
          db.wait(ready)
      writes.assert_none_lost()
e2e/test_crashes.py: |
  from acme import Acme

  from seatrial import Lifecycle


  class TestCrashes(Lifecycle):
      profile = Acme()
      operations = {"resize": lambda db: db.patch({"spec": {"storage": "2Gi"}})}
e2e/test_database_waits.py: |
  from seatrial import Condition, Sample, Verdict, ready

  profile = Sample()


  def _is_spread(state):
      nodes = {member.node for member in state.members}
      return Verdict(len(nodes) == len(state.members), f"{len(state.members)} members on {len(nodes)} nodes")


  def test_members_stay_apart(database):
      db = database(replicas=2)
      db.scale(3)
      db.wait(ready, timeout=600, stable_for=10)
      db.holds(Condition("keep its members apart", _is_spread), seconds=20)
e2e/test_faults.py: |
  import time

  import pytest

  from seatrial import Sample, has_new_primary, ready

  profile = Sample()


  @pytest.mark.disruptive
  def test_a_frozen_primary_is_replaced(database, cluster):
      db = database()
      with db.writing() as writes:
          with cluster.node_down(db.primary().node, how="freeze") as fault:
              db.wait(has_new_primary)
              writes.wait_flowing()
          db.wait(ready)
      writes.assert_none_lost()
      writes.assert_paused_at_most(120, "the freeze", fault.began, time.time())
e2e/test_waits.py: |
  import pytest

  from seatrial import Condition, Verdict, WaitTimeout, deleted, has_field

  SETTINGS = """
  apiVersion: v1
  kind: ConfigMap
  metadata: {name: settings}
  data: {mode: slow}
  """


  def test_a_change_arrives(cluster):
      cluster.apply(SETTINGS)
      cluster.patch("ConfigMap", "settings", {"data": {"mode": "fast", "size": "3"}})
      settings = cluster.wait("ConfigMap", "settings", has_field("data.mode", "fast"))
      assert settings["data"]["size"] == "3"
      cluster.delete("ConfigMap", "settings")
      cluster.wait("ConfigMap", "settings", deleted)


  def has_keys(count):
      return Condition(f"have {count} keys", lambda obj: Verdict(len(obj["data"]) == count, f"it has {len(obj['data'])}"))


  def test_a_timeout_says_what_it_saw(cluster):
      cluster.apply(SETTINGS)
      with pytest.raises(WaitTimeout, match=r"waiting for ConfigMap/settings to have 2 keys\nLast seen .*: it has 1"):
          cluster.wait("ConfigMap", "settings", has_keys(2), timeout=0.5)
init-own/test_widget.py: |
  from pathlib import Path

  from seatrial import Connection, Essentials, Kind, Manifests, Profile

  HERE = Path(__file__).parent


  class WidgetProfile(Profile):
      kind = Kind("example.com/v1", "Widget")
      operator_namespace = "widgets"
      versions = ("16.1",)  # add a newer one to test upgrades
      image = "example.com/postgres:{version}"
      replicas = 2

      def install(self):
          return [Manifests(HERE / "../crd.yaml", name="crds"), Manifests(HERE / "../operator.yaml")]

      def resource(self, spec):
          return {
              "apiVersion": "example.com/v1",
              "kind": "Widget",
              "metadata": {"name": spec.name},
              "spec": {"replicas": spec.replicas, "image": spec.image},
          }

      def member_labels(self, name):
          return {"app.kubernetes.io/instance": name}  # GUESS

      def connection(self, name):
          # GUESS. A login from a Secret is password=SecretKey(secret's name, key).
          return Connection(protocol="postgres", service=name, port=5432, user="postgres")

      # Optional: ready(state) if there is no Ready condition, primary(state), and force(database).


  class TestWidget(Essentials):
      profile = WidgetProfile()
init-sample/test_sample.py: |
  from seatrial import Essentials, Sample


  # Essentials is create, force upgrade, node reboot and API-server outage. Lifecycle is every scenario.
  class TestSample(Essentials):
      profile = Sample()
operator.yaml: |
  {apiVersion: apps/v1, kind: Deployment, metadata: {name: operator, namespace: widgets}}
