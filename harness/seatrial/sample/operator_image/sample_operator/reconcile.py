"""One pass from what exists toward what the spec asks. It keeps no state, so any write may be its last."""

import json
import logging
import os
from dataclasses import dataclass
from datetime import UTC, datetime

import requests

from . import api, children, maintenance, pod_options, volumes
from .children import TEMPLATE_HASH, Obj

FORCE = "sample.seatrial.dev/force-upgrade"
_AT_LEAST_THE_PRIMARYS = (
    "max_connections",
    "max_locks_per_transaction",
    "max_prepared_transactions",
    "max_wal_senders",
    "max_worker_processes",
)
log = logging.getLogger("sample")


@dataclass(frozen=True)
class Members:
    pods: list[Obj]
    healthy: list[Obj]
    primary: str
    standby: str
    """The synchronous one: the only member that may take over."""
    patroni: dict[str, dict[str, str]]
    """The annotations of Patroni's ConfigMaps, by the last word of their names."""

    def all_well(self, count: int) -> bool:
        names = [name(pod) for pod in self.healthy]
        protected = count == 1 or self.standby in names or not children.replication()["synchronous_mode"]
        return len(names) == len(self.pods) == count and self.primary in names and protected


def name(obj: Obj) -> str:
    return str(obj["metadata"]["name"])


def notes(obj: Obj) -> dict[str, str]:
    return dict(obj["metadata"].get("annotations", {}))


def observe(database: Obj) -> Members:
    patroni = {name(found).rpartition("-")[2]: notes(found) for found in api.belonging_to(database, "ConfigMap")}
    primary = patroni.get("leader", {}).get("leader", "")
    sync = patroni.get("sync", {})
    pods = api.belonging_to(database, "Pod")
    standby = sync.get("sync_standby", "") if sync.get("leader") == primary else ""
    return Members(pods, [pod for pod in pods if _is_healthy(pod, primary)], primary, standby, patroni)


def _runs(pod: Obj) -> bool:
    return any(c["type"] == "Ready" and c["status"] == "True" for c in pod["status"].get("conditions", []))


def _patronis_word(pod: Obj) -> Obj:
    return dict(json.loads(notes(pod).get("status", "{}")))


def _is_healthy(pod: Obj, primary: str) -> bool:
    word = _patronis_word(pod)
    working = word.get("role") == "primary" if name(pod) == primary else word.get("replication_state") == "streaming"
    return _runs(pod) and working and "deletionTimestamp" not in pod["metadata"]


def _awaits_restart(pod: Obj) -> bool:
    return bool(_patronis_word(pod).get("pending_restart"))


def _awaits_a_lower_limit(pod: Obj) -> bool:
    changes = _patronis_word(pod).get("pending_restart_reason") or {}
    limits = (changes[setting] for setting in _AT_LEAST_THE_PRIMARYS if setting in changes)
    return any(int(change["new_value"]) < int(change["old_value"]) for change in limits)


def is_forced(database: Obj) -> bool:
    return notes(database).get(FORCE) == "true"


def reconcile(database: Obj) -> None:
    stateful_set = api.ensure(children.stateful_set(database))
    members = observe(database)
    free_abandoned_bootstrap(database, members)
    waiting = (
        maintenance.configure(database, members.patroni)
        or roll(database, stateful_set, members)
        or scale(database, stateful_set, members)
        or volumes.grow(database)
        or maintenance.switch_over(database, members.patroni)
        or maintenance.rotate_password(database)
    )
    if not waiting and not members.all_well(database["spec"]["replicas"]):
        waiting = "Unhealthy", f"{len(members.healthy)} of {database['spec']['replicas']} members are healthy"
    report(database, members, waiting)


def free_abandoned_bootstrap(database: Obj, members: Members) -> None:
    """Patroni's lock on the bootstrap never expires. If the request that took it timed out, all wait for nobody."""
    is_locked = members.patroni.get("config", {}).get("initialize") == ""
    if is_locked and all(_patronis_word(pod).get("state") == "stopped" for pod in members.pods):
        lock = api.get(children.child(database, "v1", "ConfigMap", "-config"))
        age = datetime.now(UTC) - datetime.fromisoformat(lock["metadata"]["creationTimestamp"])
        if age.total_seconds() > children.replication()["ttl"]:
            log.info("%s/%s: no member bootstraps: freeing the lock", database["metadata"]["namespace"], name(database))
            api.delete(lock)


def roll(database: Obj, stateful_set: Obj, members: Members) -> tuple[str, str] | None:
    """Take one step toward the wanted pod template, and say why the database is not ready yet."""
    template = children.pod_template(database)
    wanted = notes(template)[TEMPLATE_HASH]
    outdated = [pod for pod in members.pods if notes(pod).get(TEMPLATE_HASH) != wanted or _awaits_restart(pod)]
    well = members.all_well(stateful_set["spec"]["replicas"])
    going_back = bool(members.healthy) and not any(pod in outdated for pod in members.healthy)
    may_touch_broken = is_forced(database) or going_back
    if notes(stateful_set["spec"]["template"])[TEMPLATE_HASH] != wanted:
        if not well and not may_touch_broken:
            return "RollRefused", f"the cluster is unhealthy, so it is not rolled without {FORCE}=true"
        api.patch(
            stateful_set, {"spec": {"template": pod_options.replacing(stateful_set["spec"]["template"], template)}}
        )
        return "Rolling", "the pod template has changed"
    if not outdated:
        return None
    # A standby keeps the primary's higher limit, and a new pod starts as a standby. So no roll would ever end.
    for pod in outdated:
        if well and name(pod) == members.primary and _awaits_a_lower_limit(pod):
            log.info("%s/%s: restarting %s in place", database["metadata"]["namespace"], name(database), name(pod))
            requests.post(f"http://{pod['status']['podIP']}:8008/restart", json={"restart_pending": True}, timeout=30)
            return "Rolling", "the primary restarts first, for a lower limit"
    # Until the StatefulSet's controller has seen the template, it would recreate a pod from the old one.
    if stateful_set["status"].get("observedGeneration") == stateful_set["metadata"]["generation"]:
        broken = [pod for pod in outdated if not _runs(pod) and "deletionTimestamp" not in pod["metadata"]]
        # Replicas first. The primary goes last, and hands over to its standby as it shuts down.
        in_order = sorted(outdated, key=lambda pod: (name(pod) == members.primary, name(pod) == members.standby))
        for pod in in_order[:1] if well else broken if may_touch_broken else []:
            log.info("%s/%s: replacing %s", database["metadata"]["namespace"], name(database), name(pod))
            api.delete(pod)
    return "Rolling", f"{len(outdated)} member(s) still run the old template or settings"


def scale(database: Obj, stateful_set: Obj, members: Members) -> tuple[str, str] | None:
    current, wanted = stateful_set["spec"]["replicas"], database["spec"]["replicas"]
    # One member at a time on the way down, so that a primary and its standby never leave together.
    if wanted > current or (wanted < current and members.all_well(current)):
        api.patch(stateful_set, {"spec": {"replicas": max(wanted, current - 1)}})
    keep_budget(database)
    return None if wanted == current else ("Scaling", f"from {current} to {wanted} members")


def keep_budget(database: Obj) -> None:
    wanted = children.budget(database)
    if api.ensure(wanted)["spec"]["minAvailable"] != wanted["spec"]["minAvailable"]:
        api.patch(wanted, {"spec": wanted["spec"]})


def report(database: Obj, members: Members, waiting: tuple[str, str] | None) -> None:
    reason, message = waiting or ("Healthy", "every member is healthy")
    status = {
        "observedGeneration": database["metadata"]["generation"],
        "operatorVersion": os.environ["OPERATOR_VERSION"],
        "primary": members.primary,
        "readyMembers": len(members.healthy),
        "conditions": [{"type": "Ready", "status": str(not waiting), "reason": reason, "message": message}],
    }
    if status != {key: database.get("status", {}).get(key) for key in status}:
        log.info("%s/%s: %s: %s", database["metadata"]["namespace"], name(database), reason, message)
        api.patch(database, {"status": status}, "status")


def clean_up(database: Obj) -> bool:
    """Patroni's ConfigMaps have no owner, and a new database of the same name would take them for its own."""
    api.delete(children.stateful_set(database))
    if api.belonging_to(database, "Pod"):
        return False
    for config_map in api.belonging_to(database, "ConfigMap"):
        api.delete(config_map)
    return True
