"""What somebody quotes in a report is its subject, though no rule finds an error in it or ties it to an object."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from seatrial.diagnose.clues import is_complaint, waiting_lines
from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.logs import ERROR, INFO, SOUNDS_BAD, WARNING, Entry, Template, fold
from seatrial.diagnose.operator_logs import logs_were_chosen
from seatrial.diagnose.passages import EXCERPT, SERVES, Weight, passages, weight_of, without_goodbyes
from seatrial.explain.text.quotes import Quote, states_trouble
from seatrial.model.objects import Ref
from seatrial.model.snapshot import Snapshot

_ADDED = 2


def with_quotes(
    snapshot: Snapshot, findings: list[Finding], quotes: Sequence[Quote], shown: Collection[Ref]
) -> list[Finding]:
    """The most telling quotes are the finding if there is none. Else they join one that has not named the mistake.

    `shown` are the objects whose state the input holds. The rules have judged their logs and events.
    """
    if not logs_were_chosen(snapshot):
        return findings  # a bundle, with some prose in one of its files
    loose = {it.pod for it in snapshot.logs if Ref("Pod", it.namespace, it.pod) not in shown}
    quotes = [quote for quote in quotes if findings or not quote.is_log or quote.title in loose]
    said = [(Ref("Log", "", quote.title), line) for quote in quotes for line in _troubles(snapshot, quote)]
    said = sorted([*said, *_loose_warnings(snapshot, shown)], key=lambda each: _rank(each[1]), reverse=True)
    if not said:
        return findings
    if not findings:
        ref, line = said[0]
        evidence = tuple(dict.fromkeys(line.quoted() for _, line in said[: 1 + _ADDED]))
        found = Finding(cause="operator.log-error", object=ref, summary=f"{ref} says: {line.example}")
        return [replace(found, evidence=evidence, chain=(ref,), depth=Depth.SYMPTOM)]
    first, *others = findings
    if first.depth < Depth.LIKELY and first.cause != "container.crash":
        return findings
    known = " ".join([first.summary, *first.evidence])
    added = dict.fromkeys(f"the report quotes: {it.quoted()}" for _, it in said[:_ADDED] if it.example not in known)
    return [replace(first, evidence=(*first.evidence[:3], *added, *first.evidence[3:])), *others]


def _rank(line: Template) -> tuple[bool, Weight, int]:
    """An error with a reason comes before any warning, and one without comes after a warning that has one."""
    weight = weight_of(line.example)
    return line.level >= ERROR and weight > Weight.VAGUE, weight, line.level


def _troubles(snapshot: Snapshot, quote: Quote) -> list[Template]:
    log = passages(quote.lines, snapshot.now)
    lines = _of_log(log) if quote.is_log else fold([it for it in log if states_trouble(it.message)], INFO)
    return [line for line in lines if weight_of(line.example) > Weight.NOISE]


def _of_log(log: list[Entry]) -> list[Template]:
    """Since the process last said that it serves. A whole log is for the rules, which know better what is over."""
    if not 0 < len(log) <= EXCERPT:
        return []
    served = max((place for place, it in enumerate(log) if it.level == INFO and SERVES.search(it.message)), default=-1)
    said = without_goodbyes(log[served + 1 :])
    told = [
        line
        for line in fold(said, INFO)
        if line.level >= WARNING or is_complaint(line) or (line.count > 1 and SOUNDS_BAD.search(line.example))
    ]
    return [*told, *waiting_lines(said, log[-1].time or 0)]


def _loose_warnings(snapshot: Snapshot, shown: Collection[Ref]) -> Iterator[tuple[Ref, Template]]:
    """Pasted events without their object's state. Only a later, normal event can show that they are over."""
    calm = {it.about: it.last for it in sorted(snapshot.events, key=lambda it: it.last) if not it.warning}
    for event in (event for event in snapshot.events if event.warning and not event.uid):
        if event.last >= calm.get(event.about, 0) and event.about not in shown:
            said = Entry(WARNING, f"{event.reason}: {event.message}", None)
            yield event.about, fold([said], WARNING)[0]
