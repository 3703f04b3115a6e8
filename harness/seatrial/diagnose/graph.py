"""How objects hang together: who needs whom, and what an owner's status says of one member."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.rules.addresses import CANNOT_CONNECT
from seatrial.diagnose.rules.services import selected_by
from seatrial.diagnose.status import fields_of
from seatrial.model import kinds
from seatrial.model.objects import Obj, Ref, dig, labels_of, name_of, namespace_of, owner_refs, parse_time
from seatrial.model.pods import claims_of, containers_of
from seatrial.model.snapshot import Snapshot, per_snapshot

_HOST = re.compile(r"\d+(?:\.\d+){3}|[a-z][\w-]*")


def causes_first(snapshot: Snapshot, findings: Sequence[Finding]) -> list[Finding]:
    """A troubled pod moves before those that only fail for want of it: its proxies and its clients."""
    providers: dict[Hashable, tuple[int, list[Ref]]] = {}
    for place, finding in enumerate(findings):
        for ref in (ref for ref in (*finding.via, finding.object) if ref.kind == "Pod"):
            if pod := snapshot.get(ref):
                whole = [_whole_of(pod, finding)] if claims_of(pod) else []
                for key in (ref.name, *_addresses(snapshot).get(ref, ()), *whole):
                    providers.setdefault(key, (place, owner_refs(pod) or [ref]))
    ranks = [float(place) for place in range(len(findings))]
    for place, finding in enumerate(findings):
        may_follow = finding.cause.endswith("-probe") or finding.depth >= Depth.LIKELY
        if may_follow and finding.object.kind == "Pod" and (pod := snapshot.get(finding.object)):
            for cause, family in filter(None, map(providers.get, _needs(pod, finding))):
                if cause > place and family != (owner_refs(pod) or [finding.object]):  # peers share one trouble
                    ranks[cause] = min(ranks[cause], ranks[place] - 0.5)
    return [findings[place] for place in sorted(range(len(findings)), key=ranks.__getitem__)]


def _needs(pod: Obj, finding: Finding) -> Iterator[Hashable]:
    """The hosts that it cannot reach. One without data of its own also needs those that it is set to use."""
    said = [line for line in finding.evidence if CANNOT_CONNECT.search(line)]
    if not claims_of(pod):
        said += [str(variable.get("value")) for it in containers_of(pod) for variable in it.get("env") or []]
        yield _whole_of(pod, finding)
    yield from _HOST.findall(" ".join(said))


def _whole_of(pod: Obj, finding: Finding) -> Hashable:
    """Equal for the parts of one database, also where the input lacks their owners."""
    return namespace_of(pod), labels_of(pod).get("app.kubernetes.io/instance") or finding.chain[0]


@per_snapshot
def _addresses(snapshot: Snapshot) -> dict[Ref, list[str]]:
    found: dict[Ref, list[str]] = defaultdict(list)
    for service in snapshot.all("Service"):
        for pod in selected_by(snapshot, service)[:20]:
            found[Ref.of(pod)] += [name_of(service), str(dig(service, "spec.clusterIP"))]
    return found


def status_entry(snapshot: Snapshot, finding: Finding) -> str:
    """What the status of a pod's resource says of this member, and not of the others."""
    stem, _, number = finding.object.name.rpartition("-")
    owners = (snapshot.get(ref) for ref in finding.chain if ref.kind not in kinds.BUILT_IN)
    for owner in filter(None, owners) if finding.object.kind == "Pod" else ():
        members = _entries(snapshot, owner, stem)
        own, others = members.get(number, {}), list(members.values())[:9]
        telling = [text for shape, text in own.items() if sum(shape in other for other in others) <= 1]
        if telling:
            return f"{Ref.of(owner)} says of it: {'; '.join(telling[:4])}"
    return ""


@per_snapshot
def _entries(snapshot: Snapshot, owner: Obj, stem: str) -> dict[str, dict[str, str]]:
    """By the end of a member's name, the fields that name or number it, each under a shape without that name."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    member = re.compile(rf"{re.escape(stem)}-(\w+)(?![\w-])")
    for path, value in fields_of(owner).items():
        for item in value if isinstance(value, list) else [value] if not parse_time(value) else ():
            text = f"{path} {'has' if isinstance(value, list) else 'is'} {item}"
            for number in [str(item)] if isinstance(value, list) and type(item) is int else member.findall(text)[:1]:
                found[number][re.sub(r"\d+", "0", text)] = text
    return found
