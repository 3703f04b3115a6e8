CloudNativePG: null
CloudNativePG extends Profile: null
CloudNativePG.previous_release: null
CloudNativePG.release: null
Cluster: null
Cluster.api_outage: ['*', how=None, seconds=30, just_before=None]
Cluster.apply: [manifest]
Cluster.context: null
Cluster.delete: [kind, name]
Cluster.exec: [pod, command, '*', container="", timeout=60]
Cluster.get: [kind, name]
Cluster.kubeconfig: null
Cluster.list: [kind, labels=None]
Cluster.load_image: [image]
Cluster.namespace: null
Cluster.node_down: ['*names', how="power-cut", brief=False]
Cluster.node_drained: [name]
Cluster.operator_cut_off: ['*', seconds=0]
Cluster.operator_killed: ['*', just_before=None]
Cluster.patch: [kind, name, patch, '*', strategic=False]
Cluster.previous_operator: []
Cluster.scheduler_down: []
Cluster.wait: [kind, name, condition, '*', timeout=300, stable_for=0, early_stop=True]
Cluster.workers: []
Condition: [expectation, check]
Condition.check: null
Condition.expectation: null
Connection: ['*', protocol, service, port, user="", password="", database="", image=""]
Connection.database: null
Connection.image: null
Connection.password: null
Connection.port: null
Connection.protocol: null
Connection.service: null
Connection.user: null
Database: null
Database.annotate: [key, value]
Database.break_image: []
Database.cluster: null
Database.delete: []
Database.holds: [condition, '*', seconds]
Database.member_killed: [member]
Database.member_partitioned: [member, '*', seconds=0]
Database.members: []
Database.name: null
Database.patch: [patch]
Database.primary: []
Database.profile: null
Database.scale: [replicas]
Database.spec: null
Database.upgrade: [version=None]
Database.wait: [condition, '*', timeout=300, stable_for=0, early_stop=True]
Database.waiting: [condition, '*', timeout=300]
Database.writing: []
Depth: null
Depth.CAUSE: CAUSE
Depth.LIKELY: LIKELY
Depth.ROOT: ROOT
Depth.SYMPTOM: SYMPTOM
Disruption: null
Disruption.began: null
Disruption.ended: null
Disruption.lasts: null
Disruption.nodes: null
Essentials: null
Essentials.profile: null
ExecResult: null
ExecResult.code: null
ExecResult.errors: null
ExecResult.output: null
Finding: ['*', cause, object, summary, evidence=(), advice="", depth=CAUSE, via=(), chain=(), grace=None, infrastructure=False]
Finding.advice: null
Finding.cause: null
Finding.chain: null
Finding.depth: null
Finding.evidence: null
Finding.grace: null
Finding.infrastructure: null
Finding.object: null
Finding.summary: null
Finding.via: null
Helm: [chart, repository="", version="", values=_HAS_DEFAULT_FACTORY_CLASS, release="", name="operator"]
Helm.chart: null
Helm.name: null
Helm.release: null
Helm.repository: null
Helm.values: null
Helm.version: null
InfrastructureError: null
InfrastructureError.cause: '"infrastructure"'
Installed: [name="operator"]
Installed.name: null
Kind: [api_version, name]
Kind.api_version: null
Kind.group: null
Kind.name: null
Kind.of: [obj]
KubeBlocks: null
KubeBlocks extends Profile: null
KubeBlocks.account: '"root"'
KubeBlocks.component: '"mysql"'
KubeBlocks.definition: '"mysql-8.0"'
KubeBlocks.delete_stuck_pod: 'False'
KubeBlocks.port: '3306'
KubeBlocks.previous_release: null
KubeBlocks.primary_role: '"primary"'
KubeBlocks.protocol: '"mysql"'
KubeBlocks.release: null
Kustomize: [folder, name="operator"]
Kustomize.folder: null
Kustomize.name: null
Lifecycle: null
Lifecycle extends Essentials: null
Lifecycle.operations: '{}'
Lifecycle.profile: null
Manifests: [sources, name="operator"]
Manifests.name: null
Manifests.sources: null
Member: [name, node, address, pod]
Member.address: null
Member.name: null
Member.node: null
Member.pod: null
OperatorFailure: null
OperatorFailure extends AssertionError: null
OperatorFailure.cause: '"operator"'
Profile: null
Profile.after_force: [database]
Profile.change: [database, old, new]
Profile.connection: [name]
Profile.force: [database]
Profile.image: '""'
Profile.images: [version]
Profile.install: []
Profile.kind: null
Profile.member_count: [spec]
Profile.member_labels: [name]
Profile.operator_labels: '{}'
Profile.operator_namespace: null
Profile.previous_install: []
Profile.primary: [state]
Profile.promises: Promises
Profile.ready: [state]
Profile.related_kinds: ()
Profile.replicas: '3'
Profile.reported_version: [database, member]
Profile.resource: [spec]
Profile.rules: ()
Profile.runs: [member, spec]
Profile.sabotage: [database]
Profile.scalable: 'True'
Profile.services: [spec]
Profile.stores_data: [member]
Profile.versions: null
Promises: ['*', durable=True, failover=True, api_outage_pause=10, upgrade_pause=60, stuck_without_force=True, rollback_needs_force=False, operator_upgrade_restarts_members=False, keeps_volumes=False]
Promises.api_outage_pause: null
Promises.durable: null
Promises.failover: null
Promises.keeps_volumes: null
Promises.operator_upgrade_restarts_members: null
Promises.rollback_needs_force: null
Promises.stuck_without_force: null
Promises.upgrade_pause: null
Ref: [kind, namespace, name]
Ref.kind: null
Ref.name: null
Ref.namespace: null
Ref.of: [obj]
Sample: null
Sample extends Profile: null
SecretKey: [secret, key]
SecretKey.key: null
SecretKey.secret: null
Snapshot: null
Snapshot.age: [obj]
Snapshot.all: [kind, namespace=None]
Snapshot.events_about: [obj, '*reasons']
Snapshot.faults: null
Snapshot.get: [ref]
Snapshot.is_older: [obj, seconds]
Snapshot.knows: [kind, namespace=""]
Snapshot.lacks: [ref]
Snapshot.logs: null
Snapshot.now: null
Spec: ['*', name, namespace, replicas, version, images=(), broken=False]
Spec.broken: null
Spec.image: null
Spec.images: null
Spec.name: null
Spec.namespace: null
Spec.replicas: null
Spec.version: null
State: null
State.field: [path, default=None]
State.get: [kind, name]
State.list: [kind, labels=None]
State.members: null
State.resource: null
State.spec: null
TiDB: null
TiDB extends Profile: null
TiDB.pd_only: 'False'
TiDB.previous_release: null
TiDB.release: null
TiDB.scheduler: 'False'
Verdict: [met, seen=""]
Verdict.met: null
Verdict.seen: null
WaitTimeout: null
WaitTimeout extends AssertionError: null
WaitTimeout extends OperatorFailure: null
WaitTimeout.cause: '"timeout"'
Writes: null
Writes.acknowledged: null
Writes.assert_none_lost: []
Writes.assert_paused_at_most: [seconds, during, since=0, until=inf]
Writes.longest_gap: [since=0, until=inf]
Writes.lost: null
Writes.wait_flowing: [timeout=300]
deleted: null
has_condition: [condition_type, status="True"]
has_field: [path, value]
has_new_primary: null
ini seatrial_allow_disruption: bool
ini seatrial_cluster: string
ini seatrial_context: string
ini seatrial_crash_budget: string
ini seatrial_crash_point: linelist
ini seatrial_image: linelist
ini seatrial_keep: bool
ini seatrial_keep_failed: bool
ini seatrial_kubeconfig: string
ini seatrial_kubernetes: string
ini seatrial_no_early_stop: bool
ini seatrial_node_image: string
ini seatrial_profile: string
ini seatrial_quarantine: string
ini seatrial_registry: string
ini seatrial_reports: string
ini seatrial_set: linelist
ini seatrial_source: linelist
ini seatrial_strict_skips: bool
ini seatrial_timeout_scale: string
ini seatrial_values: linelist
ini seatrial_versions: string
marker api_fault: null
marker crash_points: null
marker deletion: null
marker disruptive: null
marker essential: null
marker member_fault: null
marker node_fault: null
marker operator_fault: null
marker scaling: null
marker upgrade: null
pytest --seatrial-allow-disruption: StoreTrue, by default False
pytest --seatrial-cluster: Store, by default empty
pytest --seatrial-context: Store, by default empty
pytest --seatrial-crash-budget: Store, by default 600.0
pytest --seatrial-crash-point: Append, by default ()
pytest --seatrial-image: Append, by default ()
pytest --seatrial-keep: StoreTrue, by default False
pytest --seatrial-keep-failed: StoreTrue, by default False
pytest --seatrial-kubeconfig: Store, by default empty
pytest --seatrial-kubernetes: Store, by default empty
pytest --seatrial-no-early-stop: StoreTrue, by default False
pytest --seatrial-node-image: Store, by default empty
pytest --seatrial-profile: Store, by default empty
pytest --seatrial-quarantine: Store, by default empty
pytest --seatrial-registry: Store, by default empty
pytest --seatrial-reports: Store, by default ./reports
pytest --seatrial-set: Append, by default ()
pytest --seatrial-source: Append, by default ()
pytest --seatrial-strict-skips: StoreTrue, by default False
pytest --seatrial-timeout-scale: Store, by default 1.0
pytest --seatrial-values: Append, by default ()
pytest --seatrial-versions: Store, by default empty
ready: null
seatrial --version: Version default===SUPPRESS==
seatrial doctor: null
seatrial down: null
seatrial down argument 1: Store nargs=*
seatrial explain: null
seatrial explain --context: Store
seatrial explain --json: StoreTrue
seatrial explain --kubeconfig: Store
seatrial explain --namespace: Append
seatrial explain --profile: Store
seatrial explain -n: Append
seatrial explain argument 1: Store nargs=*
seatrial flakes: null
seatrial flakes --history: Store
seatrial flakes --json: StoreConst
seatrial flakes --markdown: StoreConst
seatrial flakes argument 1: Store nargs=*
seatrial gc: null
seatrial gc --cluster: Store
seatrial gc --dry-run: StoreTrue
seatrial init: null
seatrial init --crd: Store
seatrial init --example: Store
seatrial init --install: Store
seatrial init --make: StoreTrue
seatrial init --nightly: StoreTrue
seatrial init --operator: Store
seatrial init --operator cnpg: null
seatrial init --operator kubeblocks: null
seatrial init --operator sample: null
seatrial init --operator tidb: null
seatrial init --tox: StoreTrue
seatrial init argument 1: Store nargs=? default=e2e
seatrial repeat: null
seatrial repeat argument 1: Store
seatrial repeat argument 2: Store nargs=...
seatrial report: null
seatrial report --history: Store default=reports/allure-history.jsonl
seatrial report --output: Store default=reports/report.html
seatrial report argument 1: Store nargs=* default=[PosixPath('reports/allure-results')]
seatrial up: null
seatrial up --cluster: Store
seatrial up --image: Append
seatrial up --kubernetes: Store
seatrial up --node-image: Store
seatrial up --profile: Store
seatrial up --registry: Store
seatrial up --reports: Store
seatrial up --set: Append
seatrial up --source: Append
seatrial up --timeout-scale: Store
seatrial up --values: Append
seatrial up --versions: Store
test e2e/test_acme.py::TestAcme::test_api_server_outage: api_fault disruptive essential
test e2e/test_acme.py::TestAcme::test_create: essential
test e2e/test_acme.py::TestAcme::test_force_upgrade: essential upgrade
test e2e/test_acme.py::TestAcme::test_node_reboot: disruptive essential node_fault
test e2e/test_acme.py::test_a_setting_changes_without_loss: ''
test e2e/test_acme.py::test_writes_outlive_the_operator: disruptive
test e2e/test_acme_http.py::TestOverHttp::test_api_server_outage: api_fault disruptive essential
test e2e/test_acme_http.py::TestOverHttp::test_create: essential
test e2e/test_acme_http.py::TestOverHttp::test_force_upgrade: essential upgrade
test e2e/test_acme_http.py::TestOverHttp::test_node_reboot: disruptive essential node_fault
test e2e/test_crashes.py::TestCrashes::test_all_workers_reboot: disruptive node_fault
test e2e/test_crashes.py::TestCrashes::test_api_server_fault[hang]: api_fault disruptive
test e2e/test_crashes.py::TestCrashes::test_api_server_fault[refuse]: api_fault disruptive
test e2e/test_crashes.py::TestCrashes::test_api_server_outage: api_fault disruptive essential
test e2e/test_crashes.py::TestCrashes::test_bad_spec_rolled_back: upgrade
test e2e/test_crashes.py::TestCrashes::test_crash_points[create]: crash_points disruptive
test e2e/test_crashes.py::TestCrashes::test_crash_points[delete]: crash_points disruptive
test e2e/test_crashes.py::TestCrashes::test_crash_points[resize]: crash_points disruptive
test e2e/test_crashes.py::TestCrashes::test_crash_points[scale]: crash_points disruptive
test e2e/test_crashes.py::TestCrashes::test_crash_points[upgrade]: crash_points disruptive
test e2e/test_crashes.py::TestCrashes::test_create: essential
test e2e/test_crashes.py::TestCrashes::test_delete_leaves_nothing: deletion
test e2e/test_crashes.py::TestCrashes::test_force_upgrade: essential upgrade
test e2e/test_crashes.py::TestCrashes::test_node_drain: disruptive node_fault
test e2e/test_crashes.py::TestCrashes::test_node_fault[drop-inbound]: disruptive node_fault
test e2e/test_crashes.py::TestCrashes::test_node_fault[drop-outbound]: disruptive node_fault
test e2e/test_crashes.py::TestCrashes::test_node_fault[freeze]: disruptive node_fault
test e2e/test_crashes.py::TestCrashes::test_node_fault[link-down]: disruptive node_fault
test e2e/test_crashes.py::TestCrashes::test_node_fault[reboot]: disruptive node_fault
test e2e/test_crashes.py::TestCrashes::test_node_reboot: disruptive essential node_fault
test e2e/test_crashes.py::TestCrashes::test_operator_cut_off: disruptive operator_fault
test e2e/test_crashes.py::TestCrashes::test_operator_killed_in_upgrade: disruptive operator_fault upgrade
test e2e/test_crashes.py::TestCrashes::test_operator_upgrade: disruptive upgrade
test e2e/test_crashes.py::TestCrashes::test_primary_killed: disruptive member_fault
test e2e/test_crashes.py::TestCrashes::test_primary_partitioned: disruptive member_fault
test e2e/test_crashes.py::TestCrashes::test_rolling_upgrade: upgrade
test e2e/test_crashes.py::TestCrashes::test_scale_out_and_in: scaling
test e2e/test_crashes.py::TestCrashes::test_scheduler_down: api_fault disruptive
test e2e/test_crashes.py::TestCrashes::test_second_database: deletion
test e2e/test_database_waits.py::test_members_stay_apart: ''
test e2e/test_faults.py::test_a_frozen_primary_is_replaced: disruptive
test e2e/test_waits.py::test_a_change_arrives: ''
test e2e/test_waits.py::test_a_timeout_says_what_it_saw: ''
test init-own/test_widget.py::TestWidget::test_api_server_outage: api_fault disruptive essential
test init-own/test_widget.py::TestWidget::test_create: essential
test init-own/test_widget.py::TestWidget::test_force_upgrade: essential upgrade
test init-own/test_widget.py::TestWidget::test_node_reboot: disruptive essential node_fault
test init-sample/test_sample.py::TestSample::test_api_server_outage: api_fault disruptive essential
test init-sample/test_sample.py::TestSample::test_create: essential
test init-sample/test_sample.py::TestSample::test_force_upgrade: essential upgrade
test init-sample/test_sample.py::TestSample::test_node_reboot: disruptive essential node_fault
