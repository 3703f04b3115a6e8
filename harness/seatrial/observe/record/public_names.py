"""Words that a report shows anyway. To mask one wherever it stands would hide nothing, and spoil the report."""

import re

from seatrial.diagnose.logs import SOUNDS_BAD
from seatrial.model.objects import Obj, dig, name_of, namespace_of
from seatrial.observe.record.roles import looks_generated

_IN_EVERY_LOG = re.compile(
    r"(?i)pass(?:word|wd)?|secret|token|user|root|admin|test|default|example|database|cluster|operator|server|backup|"
    r"primary|replica(?:tion)?|master|monitor|postgres(?:ql)?|mysql|mariadb|redis|valkey|etcd|mongo(?:db)?|tidb|"
    r"kubernetes|localhost|ready|running|pending|fatal|warning|permission|memory|connection|\d{1,5}"
)
_WORD = re.compile(r"[A-Za-z0-9]+")
_MOST_WORDS = 8


class PublicNames:
    def __init__(self) -> None:
        self.whole: set[str] = set()
        self._parts: set[str] = set()

    def __contains__(self, text: str) -> bool:
        return text in self._parts or bool(_IN_EVERY_LOG.fullmatch(text) or SOUNDS_BAD.fullmatch(text))

    def is_derived(self, name: str) -> bool:
        """Operators name a Secret after its resource, as in `db-server`."""
        return name.rpartition("-")[0] in self._parts and name.islower() and not looks_generated(name)

    def add(self, name: str) -> None:
        """`shop-db-0` also shows `shop-db` and `shop`."""
        if name not in self.whole:
            self.whole.add(name)
            words = [word.span() for word in _WORD.finditer(name)][:_MOST_WORDS]
            self._parts.update([name], (name[start:end] for start, _ in words for _, end in words if end > start))

    def add_those_of(self, obj: Obj) -> None:
        if obj.get("kind") == "Event" or not isinstance(obj.get("metadata"), dict):
            return
        names = [name_of(obj), namespace_of(obj)]
        for path in ("spec.containers", "spec.initContainers", "metadata.ownerReferences"):
            for part in listed if isinstance(listed := dig(obj, path), list) else ():
                names += [dig(part, "name", ""), dig(part, "image", "")]
        for keyed in (obj.get("data"), obj.get("stringData")):
            names += keyed if isinstance(keyed, dict) else ()
        for name in names:
            self.add(str(name))
