"""The small notations in kubectl's output: ages, dates, labels and selectors."""

import re
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from seatrial.model.objects import Obj, Ref, format_time

NOT_SHOWN = "(not shown)"
AGE = r"(?:(?:\d{1,4}[smhdy]){1,3}|<unknown>|<invalid>)"

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "y": 365 * 86400}
_MODES = {"RWO": "ReadWriteOnce", "ROX": "ReadOnlyMany", "RWX": "ReadWriteMany", "RWOP": "ReadWriteOncePod"}
_REQUIREMENT = re.compile(r"(!?)([\w./-]+)(?:(!?=)=?([\w.-]*)| (in|notin) [(\[]([^)\]]*)[)\]])?")
_NAMES_A_POD = re.compile(r"Successfully assigned (?P<a>[\w-]+)/(?P<b>\S+)| in pod (?P<c>[\w.-]+)_(?P<d>[\w-]+)\(")


class Ago(NamedTuple):
    """Stands where an object has a time, until it is known when the text was printed."""

    seconds: float


def ago(age: str) -> Ago:
    """An age that kubectl could not tell counts as just now."""
    return Ago(sum(int(amount) * _SECONDS[unit] for amount, unit in re.findall(r"(\d{1,4})([smhdy])", age)[:3]))


def timestamp(date: str) -> str | None:
    """RFC 3339, from `Mon, 02 Jan 2006 15:04:05 -0700`. Go's zero time is no time."""
    try:
        return format_time(parsedate_to_datetime(date).timestamp()) if re.search(r" 2\d{3} ", date) else None
    except (ValueError, OverflowError):
        return None


def shown(value: str) -> str:
    return "" if value in ("<none>", "<unset>", "<nil>", "<unknown>") else value


def numbers(text: str, count: int) -> list[int]:
    """The first numbers in the text, filled up with zeros."""
    return ([int(digits) for digits in re.findall(r"\d{1,9}", text)] + [0] * count)[:count]


def port_of(text: str) -> int | str:
    return int(text) if re.fullmatch(r"[0-9]{1,5}", text) else text


def labels(text: str) -> dict[str, str]:
    return dict(re.findall(r"(?<![^\s,])([\w./-]+)=([^\s,]*)", text))


def requirements(text: str) -> list[Obj]:
    """The `matchExpressions` behind `a=b,c in (d,e),!f`."""
    found = []
    for negated, key, sign, value, word, values in _REQUIREMENT.findall(shown(text)):
        operators = {
            "=": "In",
            "!=": "NotIn",
            "in": "In",
            "notin": "NotIn",
            "": "DoesNotExist" if negated else "Exists",
        }
        listed = [value] if sign else re.findall(r"[^\s,]+", values)
        found.append({"key": key, "operator": operators[sign or word], "values": listed})
    return found


def selector(text: str) -> Obj:
    if re.search(r"[!(]", text):
        return {"matchExpressions": requirements(text)}
    return {"matchLabels": labels(text)}


def access_modes(text: str) -> list[str]:
    return [_MODES.get(mode, mode) for mode in re.findall(r"\w+", shown(text))]


def claim_ref(text: str) -> Obj | None:
    namespace, _, name = text.rpartition("/")
    return {"namespace": namespace, "name": name} if name else None


def pod_named_in(message: str) -> Ref | None:
    """Some events of the scheduler and the kubelet name their pod with its namespace."""
    found = _NAMES_A_POD.search(message)
    return Ref("Pod", found["a"] or found["d"], found["b"] or found["c"]) if found else None
