"""Settings, switchover, passwords and backups. Patroni takes its orders from the annotations of its ConfigMaps."""

import json

from . import api, children
from .children import Obj

SWITCH_TO = "sample.seatrial.dev/switch-to"
ROTATE = "sample.seatrial.dev/rotate-password"
Waiting = tuple[str, str] | None


def configure(database: Obj, patroni: dict[str, dict[str, str]]) -> Waiting:
    """Patroni reloads every member, and marks those that need a restart."""
    if not (text := patroni.get("config", {}).get("config")):
        return None
    wanted = children.shared_settings(database)
    if _asked(database, SWITCH_TO):  # only a synchronous standby may take over
        wanted["synchronous_node_count"] = database["spec"]["replicas"] - 1
    if (current := json.loads(text)) == wanted or current.get("pause"):  # an administrator has taken over
        return None
    _tell_patroni(database, "-config", {"config": json.dumps(wanted)})
    return "Configuring", "the settings have changed"


def switch_over(database: Obj, patroni: dict[str, dict[str, str]]) -> Waiting:
    if not (chosen := _asked(database, SWITCH_TO)):
        return None
    primary, standbys = patroni.get("leader", {}).get("leader"), patroni.get("sync", {}).get("sync_standby", "")
    may_take_over = chosen in standbys.split(",") or not children.replication()["synchronous_mode"]
    if primary == chosen:
        api.patch(database, {"metadata": {"annotations": {SWITCH_TO: None}}})
    elif primary and may_take_over and not patroni.get("failover", {}).get("member"):
        _tell_patroni(database, "-failover", {"leader": primary, "member": chosen})
    return "Switching", f"to {chosen}"


def rotate_password(database: Obj) -> Waiting:
    """The annotation's value names the Job, so each request runs once."""
    if not (request := _asked(database, ROTATE)):
        return None
    if run(children.job(database, database, f"-password-{request}", "password", retries=6)) != "Completed":
        return "Rotating", "the password in the Secret is being applied"
    api.patch(database, {"metadata": {"annotations": {ROTATE: None}}})
    return None


def back_up(backup: Obj) -> None:
    if (phase := backup.get("status", {}).get("phase")) in ("Completed", "Failed"):
        return
    metadata = {"name": backup["spec"]["database"], "namespace": backup["metadata"]["namespace"]}
    database = api.get({"apiVersion": backup["apiVersion"], "kind": "Postgres", "metadata": metadata})
    if (now := run(children.job(backup, database, "-backup", "backup", place=backup["spec"]["to"]))) != phase:
        api.patch(backup, {"status": {"phase": now}}, "status")


def run(job: Obj) -> str:
    status = api.ensure(job).get("status", {})
    ended = {condition["type"] for condition in status.get("conditions", []) if condition["status"] == "True"}
    running = "Running" if status.get("ready") else "Pending"
    return "Completed" if "Complete" in ended else "Failed" if "Failed" in ended else running


def _asked(database: Obj, annotation: str) -> str:
    return str(database["metadata"].get("annotations", {}).get(annotation, ""))


def _tell_patroni(database: Obj, suffix: str, annotations: dict[str, str]) -> None:
    config_map = children.child(database, "v1", "ConfigMap", suffix)
    api.patch(api.ensure(config_map), {"metadata": {"annotations": annotations}})
