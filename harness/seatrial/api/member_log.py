"""Follows one database in the watches: who is primary, and when a member went or restarted."""

import contextlib
import math
import threading
import time
from collections.abc import Callable

from seatrial.api.scope import Scope
from seatrial.api.state import State
from seatrial.model.checks import Window
from seatrial.model.objects import Obj, has_labels, is_terminating, namespace_of, uid_of
from seatrial.model.pods import is_ready, restarts_of
from seatrial.observe.feed import Feed


class MemberLog:
    def __init__(self, scope: Scope, state: Callable[[], State]) -> None:
        self._scope, self._state = scope, state
        self._current = self._last = self._uid = ""
        self._restarts: dict[str, int] = {}
        self._moments: list[float] = []
        self._promotions: list[tuple[float, str]] = []
        self._lock = threading.Lock()

    def changed(self, obj: Obj, *, deleted: bool) -> None:
        state = self._state()
        profile = state._profile
        if obj["kind"] not in (profile.kind.name, "Pod") or namespace_of(obj) != state.spec.namespace:
            return
        with self._lock, contextlib.suppress(Exception):  # a profile's mistake must not end the watch
            self._uid = self._uid or (uid_of(state.resource) if state.resource else "")
            if obj["kind"] == "Pod" and has_labels(obj, profile.member_labels(state.spec.name)):
                before, self._restarts[uid_of(obj)] = self._restarts.get(uid_of(obj), 0), restarts_of(obj)
                if deleted or is_terminating(obj) or restarts_of(obj) > before:
                    self._moments.append(time.time())
        self.last_primary()

    def last_primary(self) -> str:
        """The primary, or while there is none, the one before."""
        state = self._state()
        with self._lock, contextlib.suppress(Exception):
            if (current := state._profile.primary(state) or "") != self._current:
                if self._last:
                    self._moments.append(time.time())
                if current and self._last not in ("", current):
                    self._promotions.append((time.time(), f"the primary changed from {self._last} to {current}"))
                self._current, self._last = current, current or self._last
                self._scope.access.recorder.files.step("primary", database=state.spec.name, pod=current)
        return self._last

    def synced(self, feed: Feed) -> None:
        return

    def interrupted(self, feed: Feed, reason: str) -> None:
        return

    def pods(self) -> list[Obj]:
        return [member.pod for member in self._state().members]

    def primary_nodes(self) -> list[str]:
        members = self._state().members
        return [member.node for member in members if member.name == self._last] or [m.node for m in members[:1]]

    def unready(self) -> list[str]:
        faulted = self._scope.faults.silent_nodes()
        return [member.name for member in self._state().members if not is_ready(member.pod) or member.node in faulted]

    def is_gone(self) -> bool:
        resource = self._state().resource
        return not resource or is_terminating(resource) or self._uid not in ("", uid_of(resource))

    def upsets(self) -> list[Window]:
        return self._scope.faults.windows() + [(moment, moment) for moment in self._moments]

    def happenings(self) -> list[tuple[float, str]]:
        episodes = self._scope.faults.episodes
        began = [(past.began, f"fault began: {past.action.title}") for past in episodes]
        ended = [(past.ended, f"fault ended: {past.action.title}") for past in episodes if past.ended < math.inf]
        return sorted(began + ended + self._promotions)

    def faults_on(self, node: str) -> list[Window]:
        return self._scope.faults.windows(node)
