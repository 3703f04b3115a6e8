"""The sample operator's own diagnosis."""

from collections.abc import Iterator

from seatrial import Depth, Finding, Kind, Ref, Snapshot, field_of

KIND = Kind("sample.seatrial.dev/v1", "Postgres")
FORCE = "sample.seatrial.dev/force-upgrade"


def refuses_to_roll(snapshot: Snapshot) -> Iterator[Finding]:
    for database in snapshot.all(KIND.name):
        ready = {each.get("type"): each for each in field_of(database, "status.conditions", [])}.get("Ready", {})
        if Kind.of(database) == KIND and ready.get("reason") == "RollRefused":
            forced = database["metadata"].get("annotations", {}).get(FORCE) == "true"
            yield Finding(
                cause="sample.force-ignored" if forced else "sample.needs-force",
                object=Ref.of(database),
                summary=f"the operator will not roll the unhealthy {Ref.of(database)}"
                + (f", although {FORCE} is set" if forced else ""),
                evidence=(ready.get("message", ""),),
                advice="read the operator's log" if forced else f"annotate it with {FORCE}=true",
                depth=Depth.ROOT,
                grace=30,
            )
