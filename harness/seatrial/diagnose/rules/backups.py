"""Backups, restores and archives that fail. The reason is mostly in a Job's or a member's log."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.logs import Entry, clip
from seatrial.diagnose.passages import last_words, read_log
from seatrial.diagnose.resources import Resource, resources_of
from seatrial.diagnose.rules.jobs import jobs_of
from seatrial.diagnose.rules.patterns import Pattern
from seatrial.diagnose.status import Sign, Tone, fields_of
from seatrial.model.backups import outcome_of
from seatrial.model.objects import Obj, Ref, dig
from seatrial.model.pods import containers_of, is_ready
from seatrial.model.snapshot import Snapshot

_REQUEST = re.compile(r"(Backup|Restore|Dump)$")
_OF_THE_STORE = (
    Pattern(
        r"NoSuchBucket\b|(?i:bucket\b.{0,70}?(does not|doesn't) exist)",
        "backup.bucket-missing",
        "its bucket does not exist",
        "create the bucket, or correct its name and the endpoint",
    ),
    Pattern(
        r"InvalidAccessKeyId|SignatureDoesNotMatch|NoCredentialProviders|Unable to locate credentials|"
        r"(?i:access key id you provided does not exist|request signature we calculated does not match)|"
        r"\((403|AccessDenied)\) when calling|<Code>AccessDenied<|AccessDenied: Access Denied",
        "backup.credentials",
        "the object store refuses its credentials",
        "check the keys in the Secret that it names, the bucket's name, and that those keys may use that bucket",
    ),
)
_ANY_OF_THE_STORE = re.compile("|".join(row.matches for row in _OF_THE_STORE))


def troubles(snapshot: Snapshot) -> Iterator[Finding]:
    resources = resources_of(snapshot)
    of_requests = {id(obj) for resource in resources if resource.is_one_shot for obj in resource.descendants}
    databases = defaultdict(list)
    for resource in (resource for resource in resources if not resource.is_one_shot):
        databases[resource.ref.namespace, resource.ref.name].append(resource)
    for resource in resources:
        if _REQUEST.search(resource.ref.kind):
            if not outcome_of(resource.obj):
                yield from _of_request(resource, databases)
        elif archive := next(filter(_is_of_archive, resource.signs), None):
            yield _refusal(resource, _pods_of(resource), f"{resource.ref} cannot archive") or Finding(
                cause="backup.archive-failing",
                object=resource.ref,
                summary=f"{resource.ref} cannot archive: {archive.text}",
                evidence=tuple(resource.members_grievances[:2]),
                advice="until it can, no backup is whole, and the log piles up on the primary's volume",
                depth=Depth.LIKELY,
            )
        elif not resource.is_well:  # it may be restoring itself
            unready = [pod for pod in _pods_of(resource) if not is_ready(pod) and id(pod) not in of_requests]
            yield from filter(None, [_refusal(resource, unready, f"{resource.ref} cannot start")])


def _of_request(request: Resource, databases: dict[tuple[str, str], list[Resource]]) -> Iterator[Finding]:
    """Some operators run a Job, and others have a member do the work."""
    has_failed, spec = outcome_of(request.obj) is False, json.dumps(request.obj.get("spec"), default=str)
    headline = f"{request.ref} {'has failed' if has_failed else 'cannot finish'}"
    named = (r for word in dict.fromkeys(spec.split('"')) for r in databases.get((request.ref.namespace, word), ()))
    own = _pods_of(request)
    members = [pod for database in named for pod in database.pods]
    if refusal := _refusal(request, own or members, headline, since=request.born):
        yield refusal
        return
    for pod in [pod for pod in own if has_failed and dig(pod, "status.phase") == "Failed"][-1:]:
        if words := [entry.message for entry in last_words(_log(request.snapshot, pod))]:
            yield Finding(
                cause="backup.failed",
                object=Ref.of(pod),
                summary=f"{headline}: {words[0]}",
                evidence=(f"from the log of {Ref.of(pod)}", *words[1:]),
                via=(request.ref, *jobs_of(pod)),
            )


def _refusal(resource: Resource, pods: list[Obj], headline: str, since: float = 0) -> Finding | None:
    said = [
        (resource.obj, " ".join(str(text).split())) for text in fields_of(resource.obj).values() if resource.is_one_shot
    ]
    for pod in pods:
        said += [(pod, entry.message) for entry in _log(resource.snapshot, pod) if (entry.time or since) >= since]
    for obj, text in [each for each in said if _ANY_OF_THE_STORE.search(each[1])][-1:]:
        row = next(row for row in _OF_THE_STORE if re.search(row.matches, text))
        found = row.finding(Ref.of(obj), f"{headline}:", f"{Ref.of(obj)} says: {clip(text, 380)}")
        grace = None if resource.is_well and not resource.is_one_shot else 60  # new keys may be on their way
        return replace(found, depth=Depth.ROOT, via=(resource.ref, *jobs_of(obj)), grace=grace)
    return None


def _is_of_archive(sign: Sign) -> bool:
    return sign.tone == Tone.FAILED and bool(re.match(r"(?i)\w*archiv\w*=False", sign.text))


def _pods_of(resource: Resource) -> list[Obj]:
    """Those that have ended too, oldest first."""
    pods = (obj for obj in resource.descendants if obj["kind"] == "Pod")
    return sorted(pods, key=resource.snapshot.age, reverse=True)


def _log(snapshot: Snapshot, pod: Obj) -> list[Entry]:
    return [entry for container in containers_of(pod) for entry in read_log(snapshot, pod, str(container.get("name")))]
