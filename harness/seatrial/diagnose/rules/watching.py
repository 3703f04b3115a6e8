"""Resources that no operator acts on."""

import itertools
import re
from collections.abc import Iterator

from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.operator_logs import current_log
from seatrial.diagnose.resources import resources_of
from seatrial.diagnose.rules.progress import is_stalled
from seatrial.diagnose.status import ready_of
from seatrial.model.objects import Obj, Ref, dig, namespace_of, unobserved_generation
from seatrial.model.pods import command_of
from seatrial.model.snapshot import Snapshot, per_snapshot

_WATCH_VARIABLE = re.compile(r"(\w+_)?(WATCH(ED)?|TARGET|MANAGED)_NAMESPACES?|(\w+_)?NAMESPACES?_TO_WATCH")
_WATCH_FLAG = re.compile(r"(--?(?:watch(?:ed)?-namespaces?|namespaces))[= ]([a-z0-9][a-z0-9,-]*)")
_WATCH_LINE = re.compile(
    r"\b(?:watch(?:ing|es|ed)?|listening)\b(?: \w+){0,4}? namespaces?(?:\(s\))?[ :=\[\"']+(?:namespaces?=\W*)?"
    r"([a-z0-9][a-z0-9,-]*)[\]\"'.]*$",
    re.I,
)
_EVERYWHERE = {"", "*", "all"}


def unseen_resources(snapshot: Snapshot) -> Iterator[Finding]:
    for resource in resources_of(snapshot):
        ref, obj = resource.ref, resource.obj
        ready = {"metadata": obj["metadata"], "status": ready_of(obj)}
        stale = unobserved_generation(obj) or unobserved_generation(ready)
        # A manifest that was never in a cluster has no status either.
        is_touched = obj.get("status") or resource.descendants or snapshot.events_about(obj) or not resource.born
        if not stale and (is_touched or resource.is_configuration or not snapshot.is_older(obj, 20)):
            continue
        limits = list(
            itertools.takewhile(bool, (_limit_of(snapshot, pod, ref.namespace) for pod in resource.operators))
        )
        if limits and len(limits) == len(resource.operators):
            yield Finding(
                cause="operator.not-watching",
                object=ref,
                summary=f"the operator does not watch the namespace {ref.namespace}, so it never sees {ref}",
                evidence=(limits[0],),
                advice="add the namespace to those that the operator watches, or move the resource",
                grace=60 if snapshot.operator_namespace else None,
            )
        elif not (stale and resource.waits and is_stalled(resource)):  # else it has seen the spec, and is held up
            untouched = f"no operator has touched {ref}: it has no status, no event and no children"
            is_sure = not stale or (unobserved_generation(obj) and not resource.signs)
            yield Finding(
                cause="operator.not-observing",
                object=ref,
                summary=f"the operator has not acted on the latest spec of {ref}: {stale}" if stale else untouched,
                evidence=(*(sign.text for sign in resource.signs[:2]), *resource.remarks(errors_first=not stale)),
                advice=f"check that the operator runs, watches the namespace {ref.namespace}, and has a live watch",
                depth=Depth.LIKELY,
                grace=150 if is_sure and resource.is_left_alone else None,
            )


@per_snapshot
def _limit_of(snapshot: Snapshot, operator: Obj, namespace: str) -> str:
    """The setting or log line by which this operator leaves the namespace out; empty if there is none."""
    for setting, value in _scopes(snapshot, operator):
        watched = {name.strip() for name in value.split(",")}
        is_plain = all(re.fullmatch(r"[a-z0-9-]+", name) for name in watched)
        if is_plain and namespace not in watched and watched.isdisjoint(_EVERYWHERE):
            return f"{Ref.of(operator)} watches only {value}: {setting}"
    return ""


def _scopes(snapshot: Snapshot, operator: Obj) -> Iterator[tuple[str, str]]:
    for container in dig(operator, "spec.containers", []):
        for variable in container.get("env") or []:
            if _WATCH_VARIABLE.fullmatch(name := str(variable.get("name"))):
                is_own = dig(variable, "valueFrom.fieldRef.fieldPath") == "metadata.namespace"
                yield f"see its variable {name}", namespace_of(operator) if is_own else str(variable.get("value", ""))
        if flags := _WATCH_FLAG.findall(command_of(container)):
            yield f"see its flag {flags[0][0]}", ",".join(value for _, value in flags)
        log = current_log(snapshot, operator, container["name"])[:50]
        if said := [found for entry in log if (found := _WATCH_LINE.search(entry.text.strip()))]:
            yield f'it logs "{said[0].string}"', ",".join(dict.fromkeys(found[1] for found in said))
