"""Follows the operator's pods in the watches, to tell at the end of a test whether it crashed."""

import contextlib
import json
import time

from seatrial.handles.scope import Scope
from seatrial.model import kinds
from seatrial.model.checks import Check, Window
from seatrial.model.errors import ApiError
from seatrial.model.objects import Obj, dig, is_terminating, name_of, namespace_of, parse_time, uid_of
from seatrial.model.pods import node_of
from seatrial.model.snapshot import LogSource
from seatrial.observe.feed import Feed
from seatrial.observe.wait.view import View
from seatrial.workload.checks.operator import Crash, stayed_up

_LAST_LINES = 10


class OperatorLog:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._profile = scope, scope.operator.profile
        self._began = time.time()
        self._exits: dict[tuple[str, str, float], tuple[Obj, Obj]] = {}
        self._outages: list[Window] = []
        self._away: dict[Feed, float] = {}
        """Since when each watch has lacked the API server."""

    def changed(self, obj: Obj, *, deleted: bool) -> None:
        is_operator = self._scope.operator.serves(obj, self._scope.namespace)
        is_job = dig(obj, "spec.restartPolicy") != "Always"
        if obj["kind"] != "Pod" or not is_operator or is_job or deleted or is_terminating(obj):
            return
        for status in dig(obj, "status.containerStatuses", []):
            for ended in filter(None, (dig(status, "state.terminated"), dig(status, "lastState.terminated"))):
                if ended.get("exitCode") and (at := parse_time(ended.get("finishedAt")) or 0) > self._began:
                    self._exits[uid_of(obj), status["name"], at] = obj, ended

    def synced(self, feed: Feed) -> None:
        if since := self._away.pop(feed, None):
            self._outages.append((since, time.time()))

    def interrupted(self, feed: Feed, reason: str) -> None:
        if feed.error and feed.error.transient:
            self._away[feed] = feed.lost_at

    def check(self) -> Check:
        scope, access = self._scope, self._scope.access
        if not self._exits and not scope.operator.pods_in(View(access.mirror, scope.namespace)):
            where = self._profile.operator_namespace
            return Check("not checked", f"whether the operator crashed: none of its pods is in the namespace {where}")
        self._note_memory()
        logs = access.recorder.snapshot().logs if self._exits else {}
        crashes, outages = [], self._outages + [(since, time.time()) for since in list(self._away.values())]
        for (_, container, at), (pod, ended) in list(self._exits.items()):
            lines = logs.get(LogSource(namespace_of(pod), name_of(pod), container), ())
            last_lines = [line.text for line in lines if line.time and at - 30 < line.time < at + 1][-_LAST_LINES:]
            reached = (past for past in scope.faults.episodes if past.fault.reaches(pod) or node_of(pod) in past.nodes)
            faults = [(past.began, past.healed) for past in reached]
            how = f"{ended.get('reason', 'Error')}, exit code {ended['exitCode']}"
            crashes.append(Crash(name_of(pod), at, how, last_lines, faults + outages))
        return stayed_up(crashes, self._profile.promises, access.waiter.scale)

    def _note_memory(self) -> None:
        """By the kubelet's word. An existing cluster may not let us ask, and a pod of a few seconds has no figure."""
        access = self._scope.access
        pods = self._scope.operator.pods_in(View(access.mirror, self._scope.namespace))
        used, kube = 0, access.kube.once(2)
        with contextlib.suppress(ApiError, ValueError):
            for node in set(filter(None, map(node_of, pods))):
                path = f"{kube.path(kinds.NODE, '', node)}/proxy/stats/summary"
                stats = json.loads(kube.request("GET", path, params={"only_cpu_and_memory": "true"}))
                own = (each for each in stats.get("pods", ()) if dig(each, "podRef.uid") in set(map(uid_of, pods)))
                used += sum(dig(each, "memory.workingSetBytes", 0) for each in own)
            if used:
                access.steps.note(f"The operator holds {used >> 20} MiB of memory", summary=True)
