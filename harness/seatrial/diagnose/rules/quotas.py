"""A claim or a Service that is absent where a quota has no room for it. The refusal went to whoever applied it."""

from collections.abc import Iterator
from dataclasses import replace

from seatrial.diagnose.findings import Finding
from seatrial.diagnose.rules import storage, wiring
from seatrial.model.objects import Ref, dig, parse_quantity
from seatrial.model.snapshot import Snapshot

_COUNTED = {
    "storage.claim-missing": ("requests.storage", "persistentvolumeclaims"),
    "service.missing": ("services",),
}
_NEARLY_FULL = 0.8
"""The size of a claim that does not exist is unknown."""


def absent_for_lack_of_quota(snapshot: Snapshot) -> Iterator[Finding]:
    if not snapshot.all("ResourceQuota"):
        return
    for absent in (*storage.claims(snapshot), *wiring.addresses_in_environment(snapshot)):
        for quota in snapshot.all("ResourceQuota", absent.object.namespace) if absent.cause in _COUNTED else ():
            for resource, hard in dig(quota, "status.hard", {}).items():
                used = dig(quota, "status.used", {}).get(resource, "0")
                share = _NEARLY_FULL if resource.endswith("storage") else 1
                is_counted = resource.rpartition("/")[2] in _COUNTED[absent.cause]
                if is_counted and parse_quantity(used) >= share * parse_quantity(hard):
                    yield replace(
                        absent,
                        cause="admission.quota",
                        summary=f"{absent.summary}; {Ref.of(quota)} has probably refused it",
                        evidence=(f"{resource}: {used} of {hard} is used", *absent.evidence),
                        advice="create it again to see the refusal; raise the quota, or ask for less",
                    )
