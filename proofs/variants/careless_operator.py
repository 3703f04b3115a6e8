"""Runs in the operator's pod in place of its handlers: the sample operator, with a flaw that concerns its disks."""

import os

from sample_operator import api, children, handlers, reconcile, volumes  # noqa: F401

FLAW = os.environ["FLAW"]
_patroni, _container, _claims, _report = children.patroni, children._container, volumes.bound_claims, reconcile.report


def without_fsync(database):
    made = _patroni(database)
    made["postgresql"]["parameters"]["fsync"] = "off"
    return made


def of_the_primary(database):
    primary = database.get("status", {}).get("primary")
    return [claim for claim in _claims(database) if reconcile.name(claim) == f"data-{primary}"]


def note_the_cloned(database, members, waiting):
    if not waiting:
        cloned = {"cloned": "\n".join(sorted(map(reconcile.name, members.healthy)))}
        api.patch(children.child(database, "v1", "ConfigMap", "-patroni"), {"data": cloned})
    _report(database, members, waiting)


def cloning_once(database):
    is_lost = 'grep -qsx "$PATRONI_NAME" /etc/patroni/cloned && [ ! -d /data/postgres ]'
    script = f'if {is_lost}; then echo "FATAL: invalid data directory"; exit 1; fi; exec python3 -m patroni "$0"'
    return _container(database) | {"command": ["sh", "-c", script]}


def fencing_for_good(database):
    """Takes a member whose disk is full out of service, and never lets it back."""
    fence = "df -Pk /data | awk 'NR == 2 && $4 < 1024 {exit 1}' || touch /tmp/fenced"
    probe = f"{fence}; [ ! -e /tmp/fenced ] && wget -qO- http://127.0.0.1:8008/readiness"
    made = _container(database)
    del made["readinessProbe"]["httpGet"]
    made["readinessProbe"]["exec"] = {"command": ["sh", "-c", probe]}
    return made


if FLAW == "no-fsync":
    children.patroni = without_fsync
elif FLAW == "grows-the-primary-alone":
    volumes.bound_claims = of_the_primary
elif FLAW == "clones-once":
    children._container, reconcile.report = cloning_once, note_the_cloned
elif FLAW == "fences-for-good":
    children._container = fencing_for_good
else:
    raise SystemExit(f"no such flaw: {FLAW}")
