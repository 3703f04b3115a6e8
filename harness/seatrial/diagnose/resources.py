"""A custom resource with all that bears on it: its status, its pods, its events, and the operator's lines about it."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from seatrial.diagnose.clues import grievances, waiting_lines
from seatrial.diagnose.logs import ERROR, INFO, SOUNDS_BAD, WARNING, Entry, Template, fold, words_in
from seatrial.diagnose.operator_logs import current_log, is_operator, operator_logs
from seatrial.diagnose.passages import Weight, weight_of
from seatrial.diagnose.status import Sign, Tone, phase_of, says_well, signs_of, words_of
from seatrial.model.events import Event
from seatrial.model.marks import HELPER_LABEL
from seatrial.model.objects import Kind, Obj, Ref, created_at, dig, is_terminating, labels_of, owner_refs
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
    groups = ((obj, Kind.of(obj).group) for obj in snapshot.objects if dig(obj, "metadata.namespace"))
    objects = [obj for obj, group in groups if "." in group and not group.endswith(".k8s.io")]
    objects = [obj for obj in objects if is_terminating(obj) == leaving]
    latest = {
        _errand_of(obj): obj for obj in sorted(objects, key=created_at) if says_well(obj) and not _still_runs(obj)
    }
    shared = _Shared(snapshot, objects)
    return [
        Resource(snapshot, obj, shared)
        for obj in objects
        if leaving or created_at(latest.get(_errand_of(obj), obj)) <= created_at(obj)
    ]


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


@dataclass
class _Shared:
    """What is worked out once for all resources, and only if one of them asks."""

    snapshot: Snapshot
    objects: list[Obj]
    _operators: dict[frozenset[str], list[Obj]] = field(default_factory=dict)
    _said: dict[tuple[frozenset[str], str], list[tuple[int, Ref, Entry]]] = field(default_factory=dict)

    def operators_with(self, words: frozenset[str]) -> list[Obj]:
        def is_akin(pod: Obj) -> bool:
            names = " ".join([Ref.of(pod).name, *(str(container.get("image")) for container in containers_of(pod))])
            return any(word in names for word in words)

        if words not in self._operators:
            self._operators[words] = list(filter(is_akin, self.operators)) or self.operators
        return self._operators[words]

    def said(self, words: frozenset[str], name: str) -> list[tuple[int, Ref, Entry]]:
        """The lines of those operators under a name, or the latest of them if many resources share them."""
        if (words, name) not in self._said:
            theirs = set(map(Ref.of, self.operators_with(words))) if name in self.lines else set()
            lines = [line for line in self.lines.get(name, ()) if line[1] in theirs or not self.snapshot.get(line[1])]
            sharing = self._namesakes[name] if name else len(self.objects)
            self._said[words, name] = lines[-max(_SHARED_LINES // sharing, 100) :]
        return self._said[words, name]

    @cached_property
    def _namesakes(self) -> Counter[str]:
        return Counter(Ref.of(obj).name for obj in self.objects)

    @cached_property
    def lines(self) -> dict[str, list[tuple[int, Ref, Entry]]]:
        """The operators' lines, numbered, under each resource's name that they hold; under "" those with none."""
        names, found = {Ref.of(obj).name for obj in self.objects}, defaultdict(list)
        logged = ((ref, entry) for ref, parsed in operator_logs(self.snapshot) for entry in parsed)
        for number, (ref, entry) in enumerate(logged):
            words = words_in(entry.text)
            stems = {word.rsplit("-", cuts)[0] for word in words for cuts in range(word.count("-") + 1)}
            for name in stems & names or {""}:
                found[name].append((number, ref, entry))
        return found

    @cached_property
    def operators(self) -> list[Obj]:
        return [pod for pod in self.snapshot.all("Pod") if not is_finished(pod) and is_operator(self.snapshot, pod)]

    @cached_property
    def children(self) -> dict[Ref, list[Obj]]:
        """By owner. Some operators own nothing, and only put the resource's name in a label."""
        found, named = defaultdict(list), defaultdict(list)
        for ref in map(Ref.of, self.objects):
            named[ref.namespace, ref.name].append(ref)
        for obj in self.snapshot.objects:
            namespace, parents = Ref.of(obj).namespace, owner_refs(obj)
            if obj["kind"] in ("Pod", "StatefulSet", "Deployment") and HELPER_LABEL not in labels_of(obj):
                parents += [ref for value in labels_of(obj).values() for ref in named.get((namespace, str(value)), ())]
            for parent in dict.fromkeys(parents):
                found[parent].append(obj)
        return found


@dataclass
class Resource:
    snapshot: Snapshot
    obj: Obj
    _shared: _Shared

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
            fresh = {Ref.of(obj): obj for obj in self._shared.children.get(queue.pop(), ()) if Ref.of(obj) not in found}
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
        return self.ref.name in self._shared.lines

    @cached_property
    def log(self) -> list[Entry]:
        """The operator's lines about it: those that name it, and those that name no other."""
        lines = sorted(line for name in (self.ref.name, "") for line in self._shared.said(self._words, name))
        own = [entry for _, _, entry in lines if (entry.time or self.born) >= self.born]
        return sorted(own, key=lambda entry: entry.time or 0) if all(entry.time for entry in own) else own

    @cached_property
    def waits(self) -> list[Template]:
        """A line that names a member comes first: it says who holds things up."""
        members = {Ref.of(pod).name for pod in self.pods}
        lines = waiting_lines(self.log, self.snapshot.now)
        return sorted(lines, key=lambda line: members.isdisjoint(words_in(line.example)))

    @cached_property
    def last_errors(self) -> list[Template]:
        """Of the operator's last attempt, however long ago: one that has given up says it once."""
        bad = [e for e in self.log if e.level >= WARNING or SOUNDS_BAD.search(e.message)]
        last = max((entry.time or 0 for entry in bad), default=0)
        recent = [entry for entry in bad[-200:] if (entry.time or last) >= last - _LAST_ATTEMPT]

        def rank(line: Template) -> tuple[bool, bool, Weight, int]:
            is_named = self.is_named_in(f"{line.example} {line.context}")
            return is_named, line.level >= ERROR, weight_of(line.example), line.last_index

        found = sorted(fold(recent, INFO), key=rank, reverse=True)
        return [line for line in found if line.level >= ERROR or weight_of(line.example) > Weight.ROUTINE]

    def remarks(self, *, errors_first: bool = True) -> list[str]:
        """Evidence from beyond the status: the operator's log, the events, and the members' logs."""
        errors = self.last_errors
        lines = [*errors[:2], *self.waits[:1]] if errors_first else [*self.waits[:2], *errors[:1]]
        lines = lines or self._last_lines()
        # One reason in two wrappers is said once.
        logged = {line.example.split(": ")[-1]: f"the operator {self._when(line)}: {line.quoted()}" for line in lines}
        events = [f"event {event.reason}: {event.message}" for event in self.warnings[:1]]
        return [*list(logged.values())[:2], *self.members_grievances[:1], *events]

    def _last_lines(self) -> list[Template]:
        """With no word of trouble, what the operator keeps doing, or did last, still shows where it is."""
        lines = [line for line in fold(self.log[-40:], INFO) if len(line.example.split()) > 2]
        own = [line for line in lines if line.count > 1 or self.is_named_in(f"{line.example} {line.context}")]
        return sorted(own, key=lambda line: -line.last_index)[:2]

    def _when(self, line: Template) -> str:
        minutes = (self.snapshot.now - (line.last or self.snapshot.now)) // 60
        return f"logged {minutes:.0f} min ago" if minutes >= 1 else "logs"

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
        return self._shared.operators_with(self._words)

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(re.findall(r"[a-z]{4,}", f"{Kind.of(self.obj).group} {words_of(self.ref.kind)}")) - {"cluster"}
