"""Runs in the operator's pod in place of its handlers: the sample operator, with the flaw that FLAW names."""

import os

import kopf
from sample_operator import api, children, handlers, reconcile  # noqa: F401

FLAW = os.environ["FLAW"]
_stateful_set, _replication, _scale = children.stateful_set, children.replication, reconcile.scale
_clean_up, _container = reconcile.clean_up, children._container


def on_empty_dir(database):
    made = _stateful_set(database)
    del made["spec"]["volumeClaimTemplates"]
    made["spec"]["template"]["spec"]["volumes"].append({"name": "data", "emptyDir": {}})
    return made


def beside_the_volume(database):
    """Mounts the claim, but not where the data goes."""
    made = _container(database)
    made["volumeMounts"][0]["mountPath"] = "/spare"
    return made | {"env": [*made["env"], {"name": "PATRONI_POSTGRESQL_DATA_DIR", "value": "/tmp/postgres"}]}


def clean_up_the_namespace_alone(database):
    """Leaves a ClusterRole, and volumes that it has told Kubernetes to retain."""
    namespace = database["metadata"]["namespace"]
    api.ensure({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": namespace}})
    for claim in api.belonging_to(database, "PersistentVolumeClaim"):
        volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": claim["spec"]["volumeName"]}}
        api.patch(volume, {"spec": {"persistentVolumeReclaimPolicy": "Retain"}})
    return _clean_up(database)


def scale_in_two_steps(database, stateful_set, members):
    """Updates the budget only in the pass that changes the StatefulSet."""
    api.ensure(children.budget(database))
    if stateful_set["spec"]["replicas"] == database["spec"]["replicas"]:
        return None
    return _scale(database, stateful_set, members)


if FLAW == "wrong-role":
    children.primary_labels = lambda database: children.labels(database) | {"role": "leader"}
elif FLAW == "ignores-force":
    reconcile.is_forced = lambda _: False
elif FLAW == "never-rolls":
    reconcile.roll = lambda *_: None
elif FLAW == "empty-dir":
    children.stateful_set = on_empty_dir
elif FLAW == "unused-volume":
    children._container = beside_the_volume
elif FLAW == "leaks-outside":
    reconcile.clean_up = clean_up_the_namespace_alone
elif FLAW == "asynchronous":
    children.replication = lambda: _replication() | {"synchronous_mode": False}
elif FLAW == "no-failsafe":
    children.replication = lambda: _replication() | {"failsafe_mode": False}
elif FLAW == "keeps-finalizer":
    reconcile.clean_up = lambda _: False
elif FLAW == "two-steps":
    reconcile.scale = scale_in_two_steps
elif FLAW == "dead-watch":

    @kopf.on.startup()
    def never_reconnect(settings, **_):
        settings.watching.server_timeout = settings.watching.client_timeout = None
        settings.watching.reconnect_backoff = 1e9
else:
    raise SystemExit(f"no such flaw: {FLAW}")
