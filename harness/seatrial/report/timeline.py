"""One page that shows a recording on one time axis. It has no script and loads nothing."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import jinja2

from seatrial.diagnose.screen import printable
from seatrial.model.events import Event
from seatrial.model.marks import HELPER_LABEL
from seatrial.model.objects import Obj, clock_time, dig, is_true, labels_of, name_of, namespace_of, parse_time
from seatrial.model.pods import node_of, state_of
from seatrial.observe.record import files
from seatrial.observe.record.playback import Recording

_LEFT, _WIDTH = 170, 990
_MOST_LANES, _MOST_SPANS = 24, 300
_POD_COLOURS = {"Ready": "good", "Succeeded": "idle", "Terminating": "idle"}
_STARTING = ("Pending", "ContainerCreating", "PodInitializing", "NotReady")


class Span(NamedTuple):
    start: float
    end: float
    colour: str
    label: str
    detail: str = ""


@dataclass
class _Lane:
    """A run of states, each lasting until the next."""

    spans: list[Span] = field(default_factory=list)
    _state: tuple[str, str, str] | None = None

    def enter(self, moment: float, colour: str = "", label: str = "", detail: str = "") -> None:
        if (colour, label, detail) != self._state:
            if self.spans and self.spans[-1].end == math.inf:
                self.spans[-1] = self.spans[-1]._replace(end=moment)
            if colour:
                self.spans.append(Span(moment, math.inf, colour, label, detail))
            self._state = colour, label, detail


def write_timeline(folder: Path) -> Path:
    recording = Recording(folder)
    steps = [step for step in recording.records(files.STEPS) if step]
    began = _time(recording.header, "began")
    ended = max([began + 1, *(_time(step) for step in steps[-1:])])
    lanes = {
        **_step_lanes(steps),
        "Findings of checks": list(_check_spans(steps)),
        "API server": _api_lane(steps, began),
        **_primary_lanes(steps),
        **_object_lanes(recording),
    }
    lanes["Warning events"] = list(_event_spans(recording, began))
    rates: dict[int, int] = defaultdict(int)
    for step in steps:
        for second, count in dig(step, "details.per_second", {}).items():
            rates[int(second)] += count

    def x(moment: float) -> float:
        return round(_LEFT + _WIDTH * (min(max(moment, began), ended) - began) / (ended - began), 1)

    spacing = next(
        n for n in (1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600, math.inf) if (ended - began) / n <= 14
    )
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    page = templates.get_template("timeline.html.jinja").render(
        title=recording.header["title"].rpartition(".py::")[2],
        began=began,
        clock=clock_time,
        lanes={name: spans[:_MOST_SPANS] for name, spans in lanes.items() if spans},
        faults=lanes.get("Faults", []),
        rates=sorted(rates.items()),
        peak=max(rates.values(), default=0),
        verdicts=[step["text"] for step in steps if dig(step, "details.per_second") is not None][-3:],
        ticks=range(0, int(ended - began) + 1, int(min(spacing, 86400))),
        x=x,
        left=_LEFT,
        right=_LEFT + _WIDTH,
    )
    path = folder / "timeline.html"
    path.write_text(printable(page), encoding="utf-8")
    return path


def _time(record: Obj, key: str = "time") -> float:
    return parse_time(record.get(key)) or 0.0


def _step_lanes(steps: list[Obj]) -> dict[str, list[Span]]:
    lanes: dict[str, list[Span]] = {"Steps": [], "Waits": [], "Faults": []}
    finishes = {step["id"]: step for step in steps if step["type"] == "finish"}
    for step in (step for step in steps if step["type"] == "start"):
        finish = finishes.get(step["id"], {})
        lane = {"wait": "Waits", "fault": "Faults"}.get(step["kind"], "Steps")
        colour = "fault" if lane == "Faults" else "bad" if finish.get("error") else "step"
        label = step["title"].removeprefix("Wait for ")
        lanes[lane].append(Span(_time(step), _time(finish) or math.inf, colour, label, finish.get("error") or ""))
    return lanes


def _check_spans(steps: list[Obj]) -> Iterator[Span]:
    for step in steps:
        if when := dig(step, "details.when"):
            colour = "bad" if dig(step, "details.check") == "failed" else "warn"
            yield Span(when[0], when[1], colour, step["text"])


def _api_lane(steps: list[Obj], began: float) -> list[Span]:
    lane, lost = _Lane(), set()
    lane.enter(began, "good", "answers")
    for step in steps:
        feed = step.get("kind"), step.get("namespace")
        if step["type"] == "gap" and step.get("status") == 0:
            lost.add(feed)
            lane.enter(_time(step), "bad", "unreachable: nothing below is known")
        elif step["type"] == "watching" and feed in lost:
            lost.clear()
            lane.enter(_time(step), "good", "answers")
    return lane.spans


def _primary_lanes(steps: list[Obj]) -> dict[str, list[Span]]:
    lanes: dict[str, _Lane] = defaultdict(_Lane)
    for step in (step for step in steps if step["type"] == "primary"):
        lanes[f"Primary of {step['database']}"].enter(_time(step), "primary" if step["pod"] else "", step["pod"])
    return {name: lane.spans for name, lane in lanes.items()}


def _object_lanes(recording: Recording) -> dict[str, list[Span]]:
    lanes: dict[tuple[int, str], _Lane] = defaultdict(_Lane)
    own, operators = recording.header["namespace"], recording.header["operator_namespace"]
    for record in filter(None, recording.records(files.OBJECTS)):
        obj, moment = record["object"], _time(record)
        if obj["kind"] == "Node":
            state = (
                "NotReady" if not is_true(obj, "Ready") else "Cordoned" if dig(obj, "spec.unschedulable") else "Ready"
            )
            lanes[0, f"Node {_short(name_of(obj))}"].enter(
                moment, {"Ready": "good", "Cordoned": "warn"}.get(state, "bad"), state
            )
        elif obj["kind"] == "Pod" and namespace_of(obj) in (own, operators) and HELPER_LABEL not in labels_of(obj):
            is_own, state = namespace_of(obj) == own, state_of(obj)
            lane = lanes[(1, f"Pod {name_of(obj)}") if is_own else (2, f"Operator ...{name_of(obj)[-5:]}")]
            colour = (
                "" if record.get("deleted") else _POD_COLOURS.get(state) or ("warn" if state in _STARTING else "bad")
            )
            lane.enter(
                moment, colour, f"{state} on {_short(node_of(obj))}" if state == "Ready" else state, node_of(obj)
            )
    return {name: lanes[order, name].spans for order, name in sorted(lanes)[:_MOST_LANES]}


def _short(node: str) -> str:
    return node.split("-", 2)[-1][-18:] if node.startswith("seatrial-") else node[-18:]


def _event_spans(recording: Recording, began: float) -> Iterator[Span]:
    for record in filter(None, recording.records(files.EVENTS)):
        event = Event.of(record["object"])
        if event.warning and event.last >= began - 1:
            yield Span(
                _time(record), _time(record), "event", "", f"{event.reason} {event.about}: {event.message[:300]}"
            )
