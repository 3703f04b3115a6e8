"""Reads the status of any operator's resource. No two spell it alike, so this goes by the words that they share."""

import enum
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from seatrial.diagnose.logs import clip
from seatrial.model.objects import Obj, dig, parse_time


class Tone(enum.IntEnum):
    FAILED = 0
    UNWELL = 1
    """Not ready, or short of full health. Any change passes through this."""
    BUSY = 2


class Sign(NamedTuple):
    tone: Tone
    text: str
    since: float | None = None


# The noun "failure" is a verdict only where it stands alone. In a sentence it is as often what can be tolerated.
_FAILED = re.compile(
    r"fail(?!over|safe|ing over|ure)|^(\w+ ){0,3}failures?$|failure(:| to)|"
    r"error|abnormal|degraded|unhealthy|unrecoverable|abort|invalid|stalled|stuck|"
    r"blocked|crash|broken|refused|rejected|denied|timed ?out|timeout|unable|cannot|can't|could not|corrupt|"
    r"split brain|exception"
)
_UNWELL = re.compile(
    r"\b(not (ready|available|running|healthy|synced)|un(ready|available|reachable|known)|down|offline|disconnected|"
    r"lost|red|yellow|orange|warn(ing)?|partial(ly)?|missing|decommissioned|lagging|lagged)\b"
)
_BUSY = re.compile(
    r"\b(pending|waiting|in progress|progressing|processing|upgrade|scale|bootstrap|init|"
    r"(initiali[sz]|creat|provision|bootstrapp|"
    r"start|restart|stopp|updat|upgrad|scal|roll|apply|reconcil|(re)?configur|resiz|expand|migrat|rebalanc|drain|"
    r"decommission|leav|join|recover|restor|replac|delet|terminat|deploy|switch|promot|sett|prepar)ing|"
    r"switchover|failing over)\b"
)
_WELL = re.compile(r"\b(ready|running|healthy|green|ok|online|available|active|normal|completed?|succe\w+|done)\b")
_DENIED = re.compile(r"\b(no|not|non|without|zero|0) (\w+ )?(fail|error|degraded|stalled|blocked|problem|warning)\w*")
_ON_PURPOSE = re.compile(
    r"disabled|not (configured|enabled|required|requested|needed|applicable|set|used)|paused|suspend|hibernat|stopped|"
    r"skipped|standalone|single|\bno .*(configured|defined|scheduled|specified|yet)"
)
_ESSENTIAL = re.compile(r"\b(ready|available|healthy|reachable|synced|reconcil\w+|success|valid|desired|up to date)\b")
_NO_VERDICT = re.compile(r"paused|suspend|skipped|enabled|required|\bstarted|(upgrade|update|version) available")
_REFUSES_CHANGE = re.compile(r"(revert|prevent|cannot|can't|unable|fail|block).{0,60}(scal|roll|upgrad|resiz)")
_STATE_KEY = re.compile(r"(phase|state|status|health|progress|mode)$")
_ERROR_KEY = re.compile(r"(errors?|err|(error|failure) (message|msg|reason))$")
_NOTE_KEY = re.compile(r"(message|reason|description|details?)$")
_FAILED_KEY = re.compile(r"(has |is )?(failed|failures?$|timed out|stuck|unhealthy|unusable|cannot)\b")
_FLAG_KEY = re.compile(r"^(unready|not ready)|in progress$")
_MEMBER = re.compile(r"'[a-z][\w-]*[a-z]-\d+['.]")
"""A field such as `failureMembers` lists what has failed only if it names members. Else it says what might."""
_PAST_KEY = re.compile(r"history|previous|tombstone|\blast\b|normali[sz]ed|\bspec\b|template|desired|target")


def words_of(text: object) -> str:
    """`ContinuousArchivingFailing` becomes `continuous archiving failing`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[_-]", " ", str(text or "")[:500]).lower()


def sounds_failed(text: object) -> bool:
    return bool(_FAILED.search(_DENIED.sub("", words_of(text))))


def is_busy(text: str) -> bool:
    return bool(_BUSY.search(words_of(text)))


def phase_of(obj: Obj) -> str:
    status = obj.get("status")
    if not isinstance(status, dict):
        return str(status or "")
    keys = ["phase", "state", "status", *(key for key in status if re.search("(Status|State|Phase)$", str(key)))]
    return next((status[key] for key in keys if status.get(key) and isinstance(status[key], str)), "")


def ready_of(obj: Obj) -> Obj:
    """Its condition Ready; empty if it has none."""
    return next((c for c in reversed(_listed(dig(obj, "status.conditions"))) if c.get("type") == "Ready"), {})


def says_well(obj: Obj) -> bool:
    """Whether the operator's overall word is that the resource works, or has done its work."""
    conditions = {str(c.get("type")): c for c in _current_conditions(dig(obj, "status.conditions"), phase_of(obj))}
    if overall := conditions.get("Ready") or conditions.get("Available"):
        return str(overall.get("status")) == "True"
    if done := conditions.get("Complete") or conditions.get("Completed") or conditions.get("Succeeded"):
        return str(done.get("status")) == "True" and not sounds_failed(done.get("reason"))
    phase = phase_of(obj)
    return (_tone_of(phase) is None and bool(_WELL.search(words_of(phase)))) or dig(obj, "status.ready") is True


def fields_of(obj: Obj, part: str = "status") -> dict[str, Any]:
    """Each value by its path. A list's item goes by its name or type, so that its place does not matter."""
    found, queue = {}, [(part, obj.get(part))]
    for path, value in queue:
        if isinstance(value, dict):
            queue += [(f"{path}.{key}", inner) for key, inner in value.items()]
        elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
            queue += [(f"{path}[{_label_of(item, index)}]", item) for index, item in enumerate(value)]
        elif value is not None:
            found[path] = value
    return found


def _label_of(item: Any, index: int) -> object:
    return dig(item, "name") or dig(item, "podName") or dig(item, "type") or index


def signs_of(obj: Obj) -> list[Sign]:
    """Whatever in the status is not as it should be, the worst first."""
    is_done = bool(re.fullmatch(r"completed?|succe\w+|done", words_of(phase_of(obj))))
    found = () if is_done else _signs(obj.get("status"), "status", "status", says_well(obj), phase_of(obj))
    return sorted(dict.fromkeys(found), key=lambda sign: sign.tone)


def _signs(value: Any, path: str, key: str, is_well: bool, phase: str) -> Iterator[Sign]:
    name = words_of(key)
    if not value and value is not False:
        return
    if _PAST_KEY.search(name) and (is_well or not _ERROR_KEY.search(name)):
        return
    if name.endswith("conditions"):
        where = "" if path == "status.conditions" else f"{path}: "
        signs = (_of_condition(condition, is_well) for condition in _current_conditions(value, phase))
        yield from (sign._replace(text=where + sign.text) for sign in signs if sign)
    elif (value is True or isinstance(value, list | dict)) and (
        _FAILED_KEY.match(name) or (name.startswith("failure ") and _MEMBER.search(str(value)))
    ):
        yield Sign(Tone.FAILED, f"{path}: {_brief(value)}")
    elif (value is True or isinstance(value, list)) and (flag := _FLAG_KEY.search(name)):
        yield Sign(Tone.UNWELL if flag[1] else Tone.BUSY, f"{path}: {_brief(value)}")
    elif isinstance(value, dict):
        notes = [_brief(note) for inner, note in value.items() if note and _is_note(words_of(inner), note)]
        for inner, part in value.items():
            for sign in _signs(part, f"{path}.{inner}", _meaning_of(name, str(inner), part), is_well, phase):
                is_own = isinstance(part, str) and _STATE_KEY.search(words_of(inner))
                text = ": ".join([sign.text, *notes]) if is_own else sign.text
                yield Sign(sign.tone, text, sign.since or parse_time(value.get("lastTransitionTime")))
    elif isinstance(value, list):
        for index, part in enumerate(value[:200] if not (is_well and _ERROR_KEY.search(name)) else ()):
            yield from _signs(part, f"{path}[{_label_of(part, index)}]", key, is_well, phase)
    elif (tone := _tone_of_field(name, value)) is not None:
        is_state = value is False or _STATE_KEY.search(name)
        yield Sign(tone, f"{path} is {_brief(value)}" if is_state else f"{path}: {_brief(value)}")


def _meaning_of(parent: str, key: str, value: object) -> str:
    """In a map from members to texts, the keys are names, and the map's own name says what the texts are."""
    if isinstance(value, str) and _ERROR_KEY.search(parent):
        return "error"
    is_state = re.search(r"(states|statuses)$", parent) or (re.search(r"-\d+$", key) and str(value).isalpha())
    return "state" if isinstance(value, str) and is_state else key


def _is_note(name: str, value: object) -> bool:
    return bool(_NOTE_KEY.search(name)) or (
        name == "conditions" and isinstance(value, list | str) and not _listed(value)
    )


def _tone_of_field(name: str, value: object) -> Tone | None:
    if value is False:
        return Tone.UNWELL if name in ("health", "healthy", "ready", "synced") else None
    if not isinstance(value, str) or parse_time(value) or value.lower() in ("none", "null", "<nil>", "false", "0"):
        return None
    if _ERROR_KEY.search(name) or (_NOTE_KEY.search(name) and sounds_failed(value)):
        return Tone.FAILED
    return _tone_of(value) if _STATE_KEY.search(name) else None


def _tone_of(state: str) -> Tone | None:
    if sounds_failed(state):
        return Tone.FAILED
    words = words_of(state)
    return Tone.BUSY if _BUSY.search(words) else Tone.UNWELL if _UNWELL.search(words) else None


def _listed(conditions: Any) -> list[Obj]:
    """A few operators keep them in a map by type."""
    if isinstance(conditions, dict):
        return [{"type": name} | condition for name, condition in conditions.items() if isinstance(condition, dict)]
    return [c for c in conditions if isinstance(c, dict)] if isinstance(conditions, list) else []


def _current_conditions(listed: Any, phase: str) -> list[Obj]:
    """Some operators append a condition for each phase that they enter, and leave the earlier ones True."""
    conditions = _listed(listed)
    names = [str(condition.get("type")) for condition in conditions]
    entered = [place for place, name in enumerate(names) if phase.islower() and words_of(name).split()[-1:] == [phase]]
    for place in entered[-1:]:
        earlier = [condition for condition in conditions[:place] if str(condition.get("status")) != "True"]
        conditions = [*earlier, conditions[place], *(c for c in conditions[place:] if not str(c.get("type")).islower())]
    return list({str(condition.get("type")): condition for condition in conditions}.values())


def _of_condition(condition: Obj, is_well: bool) -> Sign | None:
    name, status = words_of(condition.get("type")), str(condition.get("status"))
    said = [str(part) for part in dict.fromkeys([condition.get("reason"), condition.get("message")]) if part]
    reason = words_of(condition.get("reason") or condition.get("message"))
    tone = None
    if re.search(r"warning|deprecat", name):
        # Mostly advice, which a working database carries for years.
        tone = Tone.FAILED if _REFUSES_CHANGE.search(words_of(condition.get("message"))) else None
    elif name in ("complete", "completed", "finished") and sounds_failed(reason):
        tone = Tone.FAILED
    elif _NO_VERDICT.search(name):
        tone = Tone.FAILED if status == "False" and sounds_failed(reason) else None
    elif (meaning := _tone_of(name)) is not None and not _WELL.search(name.replace("not ready", "")):
        is_over = meaning == Tone.BUSY and re.search(r"succe|complet|finished|done|\bavailable", reason)
        tone = meaning if status == "True" and not is_over else None
        if status == "False" and meaning == Tone.BUSY and sounds_failed(reason):
            tone = Tone.FAILED
    elif status != "True" and (name == "ready" or not _ON_PURPOSE.search(reason)):
        if sounds_failed(reason) or (_ESSENTIAL.search(name) and any(map(sounds_failed, said))):
            tone = Tone.FAILED
        elif _ESSENTIAL.search(name) and (status == "False" or not is_well):
            tone = Tone.UNWELL
    if tone == Tone.UNWELL and any(map(sounds_failed, said)):
        tone = Tone.FAILED
    text = ": ".join([f"{condition.get('type')}={status}", *said])
    return None if tone is None else Sign(tone, text, parse_time(condition.get("lastTransitionTime")))


def _brief(value: Any) -> str:
    if isinstance(value, dict):
        value = [
            f"{key}: {part}" if isinstance(part, str) else dig(part, "podName", key) for key, part in value.items()
        ]
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return clip(" ".join((text.lower() if isinstance(value, bool) else text).split()), 600)
