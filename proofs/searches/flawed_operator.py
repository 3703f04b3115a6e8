"""Runs in the operator's pod in place of its handlers. FLAW names its flaws, which few scenarios would notice."""

import base64
import collections
import contextlib
import dataclasses
import datetime
import functools
import json
import os
import secrets
import time

import kopf
import requests
from sample_operator import api, children, handlers, maintenance, pod_options, reconcile  # noqa: F401

WARMING_UP = datetime.timedelta(seconds=45)
_last_primary, _budgets, _has_note = {}, set(), {}
_pods_seen, _published, _strikes, _places = {}, {}, collections.Counter(), []


def keeping_labels(sound, old, new):
    """A merge patch that never says which labels are to go."""
    patch = sound(old, new)
    patch["metadata"]["labels"] = new["metadata"]["labels"]
    return patch


def keeping_tolerations(sound, old, new):
    patch = sound(old, new)
    return patch | {"spec": {key: value for key, value in patch["spec"].items() if value or key != "tolerations"}}


def ignoring_env(sound, old, new):
    """The variables reach a new StatefulSet, but no change of them reaches one that exists."""
    patch = sound(old, new)
    patch["spec"]["containers"][0]["env"] = old["spec"]["containers"][0]["env"]
    return patch


def with_a_second_login(sound, database):
    """Publishes the password in a second Secret. After a change it makes up a new one, and tells no member."""
    own = api.ensure(children.child(database, "v1", "Secret"))
    second = api.ensure(children.child(database, "v1", "Secret", "-admin", data=own["data"]))
    if database["metadata"]["generation"] > 1 and second["data"] == own["data"]:
        api.patch(second, {"data": {"password": base64.b64encode(secrets.token_hex(9).encode()).decode()}})
    sound(database)


def is_restarting(pod):
    now = datetime.datetime.now(datetime.UTC)
    for status in pod["status"].get("containerStatuses", []):
        ended = status["state"].get("terminated") or status["lastState"].get("terminated")
        if ended and now - datetime.datetime.fromisoformat(ended["finishedAt"]) < WARMING_UP:
            return True
    return False


def failing_over_badly(sound, database):
    """While a replica restarts, it takes a failover for a false one, and ties the Service to the old primary."""
    members, uid = sound(database), database["metadata"]["uid"]
    old = _last_primary.get(uid, "")
    _last_primary[uid] = members.primary or old
    restarting = {reconcile.name(pod) for pod in members.pods if is_restarting(pod)}
    if old and members.primary not in ("", old) and restarting and old not in restarting:
        selector = {"statefulset.kubernetes.io/pod-name": old}
        api.patch(children.child(database, "v1", "Service"), {"spec": {"selector": selector}})
    return members


def remembering_early(sound, database):
    """Notes the budget as done before it is. A crash makes it forget, and a refusal does not."""
    if (key := (database["metadata"]["uid"], database["metadata"]["generation"])) not in _budgets:
        _budgets.add(key)
        sound(database)


def creating_twice(sound, database):
    """Takes any error of a creation to mean that nothing was created."""
    if (uid := database["metadata"]["uid"]) not in _has_note:
        _has_note[uid] = any("-note-" in reconcile.name(each) for each in api.belonging_to(database, "ConfigMap"))
    if not _has_note[uid]:
        note = children.child(database, "v1", "ConfigMap", "-note-")
        note["metadata"]["generateName"] = note["metadata"].pop("name")
        api._handle(note).create()
        _has_note[uid] = True
    sound(database)


def trusting_its_cache(sound, database):
    """Draws a ticket for each image, unless its cached status has one. That survives a crash at any point."""
    image, _, ticket = database.get("status", {}).get("ticket", "").partition(" ")
    if image != database["spec"]["image"]:
        ticket = f"0{secrets.token_hex(3)}"
        api.patch(database, {"status": {"ticket": f"{database['spec']['image']} {ticket}"}}, "status")
    api.ensure(children.child(database, "v1", "ConfigMap", f"-ticket-{ticket}"))
    sound(database)


def looping(sound, database):
    for _ in range(3):
        api.patch(database, {"status": {"seen": secrets.token_hex(3)}}, "status")
    sound(database)


def counting_events(sound, database):
    """Learns from events alone which pods there are, and waits for those that it has not seen go."""
    members = sound(database)
    live = {pod["metadata"]["uid"] for pod in members.pods}
    own = database["metadata"]["namespace"], reconcile.name(database)
    if ghosts := [name for uid, (of, name) in list(_pods_seen.items()) if of == own and uid not in live]:
        return dataclasses.replace(members, healthy=[p for p in members.healthy if reconcile.name(p) not in ghosts])
    return members


def note_pod(event, body, **_):
    metadata = body["metadata"]
    if event["type"] == "DELETED":
        _pods_seen.pop(metadata["uid"], None)
    else:
        of = metadata["namespace"], metadata["labels"]["app.kubernetes.io/instance"]
        _pods_seen[metadata["uid"]] = of, metadata["name"]


def giving_up(symptom):
    """Takes a symptom that shows three times in a row for a failure, and never looks again."""

    def flawed(sound, database):
        began, uid = time.monotonic(), database["metadata"]["uid"]
        members = sound(database)
        if _strikes[uid] < 3:
            is_well = members.all_well(database["spec"]["replicas"])
            _strikes[uid] = _strikes[uid] + 1 if is_well and symptom(members, time.monotonic() - began) else 0
        return members if _strikes[uid] < 3 else dataclasses.replace(members, healthy=[])

    return flawed


def asked(members):
    """For each replica: what it has published, and what it says now or None."""
    for pod in (pod for pod in members.pods if reconcile.name(pod) != members.primary):
        said = None
        with contextlib.suppress(requests.RequestException):
            said = requests.get(f"http://{pod['status']['podIP']}:8008/patroni", timeout=2).json()
        yield json.loads(reconcile.notes(pod)["status"]), said


def api_is_slow(_, seconds):
    return seconds > 1.9


def primary_is_slow(members, _):
    [pod] = (pod for pod in members.pods if reconcile.name(pod) == members.primary)
    with contextlib.suppress(requests.RequestException):
        return requests.get(f"http://{pod['status']['podIP']}:8008/patroni", timeout=5).elapsed.total_seconds() > 0.3
    return False


def replica_is_hidden(members, _):
    """It goes on publishing how far it has got, so it is not down."""
    hidden = [published.get("xlog_location") for published, said in asked(members) if not said]
    _places.extend(hidden) if hidden else _places.clear()
    return len(set(_places)) > 1


def replica_is_mute(members, _):
    """It gets on, and has not published that for a while."""
    for published, said in asked(members):
        if place := said and said.get("xlog", {}).get("replayed_location"):
            since, then = _published.setdefault(json.dumps(published), (time.monotonic(), place))
            if time.monotonic() > since + 12 and place > then:
                return True
    return False


def dropping_backslashes(sound, database):
    settings = sound(database)
    parameters = settings["postgresql"]["parameters"]
    parameters |= {name: value.replace("\\", "") for name, value in parameters.items() if isinstance(value, str)}
    return settings


def needing_the_owner(sound, backup):
    """Holds a backup until it has told the database, which may have gone first."""
    metadata, mine = backup["metadata"], "sample.seatrial.dev/tell-database"
    if mine not in metadata.get("finalizers", []):
        api.patch(backup, {"metadata": {"finalizers": [*metadata.get("finalizers", []), mine]}})
    sound(backup)


def tell_database(body, **_):
    metadata = body["metadata"]
    if metadata.get("deletionTimestamp") and "sample.seatrial.dev/tell-database" in metadata.get("finalizers", []):
        owner = {"name": body["spec"]["database"], "namespace": metadata["namespace"]}
        api.get({"apiVersion": body["apiVersion"], "kind": "Postgres", "metadata": owner})
        api.patch(dict(body), {"metadata": {"finalizers": None}})


if "needs-owner" in os.environ["FLAW"]:
    kopf.on.event("postgresbackups.v1.sample.seatrial.dev")(tell_database)
if "counts-events" in os.environ["FLAW"]:
    kopf.on.event("v1", "pods", labels={"app.kubernetes.io/name": "sample-postgres"})(note_pod)

FLAWS = {
    "counts-events": (reconcile, "observe", counting_events),
    "fails-slow-api": (reconcile, "observe", giving_up(api_is_slow)),
    "fails-slow-member": (reconcile, "observe", giving_up(primary_is_slow)),
    "fails-hidden-member": (reconcile, "observe", giving_up(replica_is_hidden)),
    "fails-mute-member": (reconcile, "observe", giving_up(replica_is_mute)),
    "drops-backslashes": (children, "shared_settings", dropping_backslashes),
    "needs-owner": (maintenance, "back_up", needing_the_owner),
    "remembers-early": (reconcile, "keep_budget", remembering_early),
    "creates-twice": (reconcile, "reconcile", creating_twice),
    "trusts-cache": (reconcile, "reconcile", trusting_its_cache),
    "hot-loop": (reconcile, "reconcile", looping),
    "keeps-labels": (pod_options, "replacing", keeping_labels),
    "keeps-tolerations": (pod_options, "replacing", keeping_tolerations),
    "ignores-env": (pod_options, "replacing", ignoring_env),
    "forgets-login": (reconcile, "reconcile", with_a_second_login),
    "bad-failover": (reconcile, "observe", failing_over_badly),
}
for flaw in os.environ["FLAW"].split("+"):
    module, name, flawed = FLAWS[flaw]
    setattr(module, name, functools.partial(flawed, getattr(module, name)))
