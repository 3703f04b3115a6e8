"""A custom resource with all that bears on it: its status, its pods, its events, and the operator's lines about it."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from seatrial.diagnose.clues import grievances, most_telling, waiting_lines
from seatrial.diagnose.logs import ERROR, INFO, SOUNDS_BAD, WARNING, Entry, Template, age_of, fold, words_in
from seatrial.diagnose.operator_logs import current_log, is_operator, operator_logs
from seatrial.diagnose.passages import Weight, weight_of
from seatrial.diagnose.status import Sign, Tone, phase_of, says_well, signs_of, words_of
from seatrial.model.events import Event
from seatrial.model.marks import HELPER_LABEL
from seatrial.model.objects import (
    Kind,
    Obj,
    Ref,
    created_at,
    dig,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    owner_refs,
)
from seatrial.model.pods import containers_of, is_finished, is_ready, readiness_changed_at
from seatrial.model.snapshot import Snapshot, per_snapshot

LONG = 180
"""Seconds without any movement after which a change counts as stuck."""
_LAST_ATTEMPT = 600
_SHARED_LINES = 50_000
"""Lines that may be about any of several resources are read once for each, so they have this many between them."""
_ONE_SHOT = re.compile(r"(backup|restore|request|job|task|snapshot|run|operation|ops|migration|upgrade|dump)$")
_ASKS_FOR_MEMBERS = re.compile(r"(replicas|instances|size|members|count|nodes)':", re.I)
_DATABASE_KIND = re.compile(r"(Cluster|Installation|Datacenter|DB)$")
_TARGET_KEY = re.compile(r"cluster|ref$|source|database|instance|^type$", re.I)


def resources_of(snapshot: Snapshot, *, leaving: bool = False) -> list["Resource"]:
    """Without those that are history."""
    return _resources(snapshot, leaving)


@per_snapshot
def _resources(snapshot: Snapshot, leaving: bool) -> list["Resource"]:
    objects = [obj for named in _named(snapshot).values() for obj in named.values() if is_terminating(obj) == leaving]
    latest = {
        _errand_of(obj): obj for obj in sorted(objects, key=created_at) if says_well(obj) and not _still_runs(obj)
    }
    current = (obj for obj in objects if leaving or created_at(latest.get(_errand_of(obj), obj)) <= created_at(obj))
    return [Resource(snapshot, obj) for obj in current]


def _still_runs(obj: Obj) -> bool:
    """A database that is Running is well. A backup that is Running has yet to succeed."""
    return phase_of(obj).lower() == "running" and bool(_ONE_SHOT.search(words_of(obj["kind"])))


def _errand_of(obj: Obj) -> object:
    """Equal where a later resource makes up for an earlier one, as with two backups of one database."""
    ref, spec = Ref.of(obj), obj.get("spec")
    if not _ONE_SHOT.search(words_of(ref.kind)):
        return ref
    target = (
        {key: str(value) for key, value in spec.items() if _TARGET_KEY.search(key)} if isinstance(spec, dict) else {}
    )
    return ref.kind, ref.namespace, frozenset(target.items())


@per_snapshot
def _operators(snapshot: Snapshot, words: frozenset[str]) -> list[Obj]:
    """The operators' pods whose name or image has one of the words, or else all of them."""
    pods = [pod for pod in snapshot.all("Pod") if not is_finished(pod) and is_operator(snapshot, pod)]
    names = (" ".join([name_of(pod), *(str(it.get("image")) for it in containers_of(pod))]) for pod in pods)
    return [pod for pod, name in zip(pods, names, strict=True) if any(word in name for word in words)] or pods


@per_snapshot
def _said(snapshot: Snapshot, words: frozenset[str], name: str) -> list[tuple[int, Ref, Entry]]:
    """The lines of those operators under a name, or the latest of them if many resources share them."""
    lines = _lines(snapshot).get(name, [])
    theirs = set(map(Ref.of, _operators(snapshot, words))) if lines else set()
    sharing = len(_named(snapshot)[name] if name else _named(snapshot))
    return [it for it in lines if it[1] in theirs or not snapshot.get(it[1])][-max(_SHARED_LINES // sharing, 100) :]


@per_snapshot
def _lines(snapshot: Snapshot) -> dict[str, list[tuple[int, Ref, Entry]]]:
    """The operators' lines, numbered, under each resource's name that they hold; under "" those with none."""
    found = defaultdict(list)
    for number, (ref, entry) in enumerate((ref, entry) for ref, log in operator_logs(snapshot) for entry in log):
        stems = {word.rsplit("-", cuts)[0] for word in words_in(entry.text) for cuts in range(word.count("-") + 1)}
        for name in stems & _named(snapshot).keys() or {""}:
            found[name].append((number, ref, entry))
    return found


@per_snapshot
def _named(snapshot: Snapshot) -> dict[str, dict[Ref, Obj]]:
    """Every custom object, by its name."""
    found: dict[str, dict[Ref, Obj]] = defaultdict(dict)
    for obj in snapshot.objects:
        if "." in (group := Kind.of(obj).group) and not group.endswith(".k8s.io") and namespace_of(obj):
            found[name_of(obj)][Ref.of(obj)] = obj
    return dict(found)


@per_snapshot
def _children(snapshot: Snapshot) -> dict[Ref, list[Obj]]:
    """By owner. Some operators own nothing, and only put the resource's name in a label."""
    found, named = defaultdict(list), defaultdict(list)
    for ref in (ref for namesakes in _named(snapshot).values() for ref in namesakes):
        named[ref.namespace, ref.name].append(ref)
    for obj in snapshot.objects:
        parents = owner_refs(obj)
        if obj["kind"] in ("Pod", "StatefulSet", "Deployment") and HELPER_LABEL not in labels_of(obj):
            parents += [
                ref for value in labels_of(obj).values() for ref in named.get((namespace_of(obj), str(value)), ())
            ]
        for parent in dict.fromkeys(parents):
            found[parent].append(obj)
    return found


@dataclass
class Resource:
    snapshot: Snapshot
    obj: Obj

    @cached_property
    def ref(self) -> Ref:
        return Ref.of(self.obj)

    @cached_property
    def born(self) -> float:
        return created_at(self.obj)

    @cached_property
    def signs(self) -> list[Sign]:
        # A lone member has nowhere to put a second copy, which is all that yellow means.
        signs = signs_of(self.obj) + ([Sign(Tone.BUSY, "it is still Running")] if _still_runs(self.obj) else [])
        return [sign for sign in signs if not (sign.text.endswith("yellow") and self.is_well and len(self.pods) == 1)]

    @cached_property
    def is_one_shot(self) -> bool:
        return bool(_ONE_SHOT.search(words_of(self.ref.kind)))

    @cached_property
    def is_configuration(self) -> bool:
        """Many kinds never get a status or a child, and ask for no members."""
        obj = self.obj
        asks = _ASKS_FOR_MEMBERS.search(str(obj.get("spec"))) or _DATABASE_KIND.search(obj["kind"])
        asks_for_more = any(dig(obj, f"spec.{key}") for key in ("image", "version", "storage"))
        return not (obj.get("status") or self.descendants or asks or asks_for_more)

    @cached_property
    def is_well(self) -> bool:
        """By its operator's word."""
        return says_well(self.obj) and not _still_runs(self.obj)

    @cached_property
    def descendants(self) -> list[Obj]:
        found, queue = {self.ref: self.obj}, [self.ref]
        while queue:
            fresh = {
                Ref.of(obj): obj for obj in _children(self.snapshot).get(queue.pop(), ()) if Ref.of(obj) not in found
            }
            found |= fresh
            queue += fresh
        return list(found.values())[1:]

    @cached_property
    def pods(self) -> list[Obj]:
        return [obj for obj in self.descendants if obj["kind"] == "Pod" and not is_finished(obj)]

    @cached_property
    def pods_moved_at(self) -> float:
        """When one of its pods last came, or changed its readiness."""
        return max([self.born, *map(created_at, self.pods), *map(readiness_changed_at, self.pods)])

    @cached_property
    def warnings(self) -> list[Event]:
        """The most telling first."""
        events = [event for event in self.snapshot.events_about(self.obj) if event.warning]
        recent = [event for event in events if events[0].last - event.last <= _LAST_ATTEMPT]
        weighty = [event for event in recent if weight_of(f"{event.reason} {event.message}") > Weight.ROUTINE]
        return sorted(weighty, key=lambda event: -weight_of(event.message))

    def is_named_in(self, text: str) -> bool:
        """Also as the beginning of a member's name."""
        return self.ref.name in text and bool(re.search(rf"(?<![\w.]){re.escape(self.ref.name)}(?!\w)", text))

    @property
    def is_spoken_of(self) -> bool:
        return self.ref.name in _lines(self.snapshot)

    @cached_property
    def log(self) -> list[Entry]:
        """The operator's lines about it: those that name it, and those that name no other."""
        lines = sorted(line for name in (self.ref.name, "") for line in _said(self.snapshot, self._words, name))
        own = [entry for _, _, entry in lines if (entry.time or self.born) >= self.born]
        return sorted(own, key=lambda entry: entry.time or 0) if all(entry.time for entry in own) else own

    @cached_property
    def waits(self) -> list[Template]:
        """A line that names a member comes first: it says who holds things up."""
        members = {Ref.of(pod).name for pod in self.pods}
        lines = waiting_lines(self.log, self.snapshot.now)
        return sorted(lines, key=lambda line: members.isdisjoint(words_in(line.example)))

    def remarks(self, *, errors_first: bool = True) -> list[str]:
        """Evidence from beyond the status: the operator's log, the members' logs, and the events."""
        # The errors of the operator's last attempt, however long ago: one that has given up says it once.
        bad = [entry for entry in self.log if entry.level >= WARNING or SOUNDS_BAD.search(entry.message)][-200:]
        recent = [entry for entry in bad if not entry.time or entry.time >= (bad[-1].time or 0) - _LAST_ATTEMPT]
        errors = [
            t for t in most_telling(fold(recent, INFO)) if t.level >= ERROR or weight_of(t.example) > Weight.ROUTINE
        ]
        errors.sort(key=lambda line: (not self.is_named_in(line.text), line.level < ERROR))
        # With no word of trouble, what it keeps doing, or did last, still shows where it is.
        doings = [line for line in fold(self.log[-40:], INFO) if line.count > 1 or self.is_named_in(line.text)]
        lines = [*errors[:2], *self.waits[:1]] if errors_first else [*self.waits[:2], *errors[:1]]
        logged = {}
        for line in lines or sorted(doings, key=lambda line: -line.last_index):
            when = age_of(line.last, self.snapshot.now)
            logged[line.example.split(": ")[-1]] = f"the operator logs{when}: {line.quoted()}"  # each reason once
        events = [f"event {event.reason}: {event.message}" for event in self.warnings[:1]]
        return [*list(logged.values())[:2], *self.members_grievances[:1], *events]

    @cached_property
    def members_grievances(self) -> list[str]:
        found = [
            (line, Ref.of(pod))
            for pod in self.pods[:10]
            for container in containers_of(pod)
            for line in grievances(current_log(self.snapshot, pod, container["name"])[-100:], self.snapshot.now)[:2]
        ]
        return [f"{ref} logs: {line.quoted()}" for line, ref in sorted(found, key=lambda it: -weight_of(it[0].example))]

    @property
    def is_left_alone(self) -> bool:
        """Its operator and its pods are up, and the operator has not spoken of it, or repeated itself, for a minute."""
        lately = [entry for entry in self.log if self.snapshot.now - (entry.time or self.snapshot.now) <= 60]
        return (
            bool(self.operators)
            and all(map(is_ready, [*self.operators, *self.pods]))
            and not self.waits
            and not any(self.is_named_in(entry.text) for entry in lately)
            and all(line.count == 1 for line in fold(lately, INFO))
        )

    def has_lasted(self, moment: float, seconds: float) -> bool:
        """Nodes and logs tell the time well enough. Without either, what a dump shows counts as lasting."""
        snapshot = self.snapshot
        tells_time = snapshot.now_is_exact or snapshot.all("Node") or any(entry.time for entry in self.log)
        return snapshot.now - moment >= seconds or not tells_time

    @property
    def operators(self) -> list[Obj]:
        """The pods of the operators that may be its own: those with a word of its group or kind, or else all."""
        return _operators(self.snapshot, self._words)

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(re.findall(r"[a-z]{4,}", f"{Kind.of(self.obj).group} {words_of(self.ref.kind)}")) - {"cluster"}
