"""Runs in the operator's pod in place of its handlers. Each database gets the flaw that its annotation names."""

import json

from sample_operator import api, children, handlers, maintenance, reconcile  # noqa: F401

_successors = {}


def instead_of(module, name, flaw, place=0):
    """The replacement is given the original first. `place` is that of the database among the arguments."""
    sound = getattr(module, name)

    def install(flawed):
        def either(*arguments, **options):
            is_flawed = reconcile.notes(arguments[place]).get("flaw") == flaw
            return flawed(sound, *arguments, **options) if is_flawed else sound(*arguments, **options)

        setattr(module, name, either)

    return install


@instead_of(children, "patroni", "stale-backup")
def with_slow_replicas(sound, database):
    made = sound(database)
    made["postgresql"]["recovery_conf"] = {"recovery_min_apply_delay": "10s"}
    return made


@instead_of(children, "job", "stale-backup", place=1)
def on_a_replica(sound, owner, database, *arguments, **options):
    made, members = sound(owner, database, *arguments, **options), reconcile.observe(database)
    address = next(pod["status"]["podIP"] for pod in members.pods if reconcile.name(pod) != members.primary)
    made["spec"]["template"]["spec"]["containers"][0]["env"][0] = {"name": "PGHOST", "value": address}
    return made


@instead_of(maintenance, "configure", "primary-only-setting")
def alter_system(_, database, __):
    """Through the Service. The file that this writes is not replicated."""
    for name, value in database["spec"].get("parameters", {}).items():
        job = children.job(database, database, f"-{name.replace('_', '-')}", "set")
        statements = json.dumps([f"alter system set {name} = '{value}'", "select pg_reload_conf()"])
        script = (
            f"import psycopg2\nc = psycopg2.connect('')\nc.autocommit = True\n[*map(c.cursor().execute, {statements})]"
        )
        job["spec"]["template"]["spec"]["containers"][0]["command"] = ["python3", "-c", script]
        api.ensure(job)


@instead_of(reconcile, "roll", "restarts-all-at-once")
def without_waiting(_, database, stateful_set, members):
    for pod in filter(reconcile._awaits_restart, members.pods):
        api.delete(pod)


@instead_of(children, "patroni", "old-password-works")
def trusting(sound, database):
    made = sound(database)
    made["postgresql"]["pg_hba"].insert(1, "host all postgres all trust")
    return made


@instead_of(maintenance, "switch_over", "wrong-successor")
def to_another(sound, database, patroni):
    if chosen := reconcile.notes(database).get(maintenance.SWITCH_TO):
        members, metadata = reconcile.observe(database), database["metadata"]
        other = min({reconcile.name(pod) for pod in members.pods} - {chosen, members.primary})
        metadata["annotations"][maintenance.SWITCH_TO] = _successors.setdefault(metadata["uid"], other)
    return sound(database, patroni)
