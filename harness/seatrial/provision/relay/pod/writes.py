"""Names a write before it lands, the same in every run, and makes it fail as a real server would."""

import re
import secrets

from seatrial.provision.relay.pod.calls import Call, Obj
from seatrial.provision.relay.pod.wire import Answer, Upstream

_BOOKKEEPING = {"resourceVersion", "generation", "managedFields", "creationTimestamp", "uid"}
_RANDOM = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|(?<=-)[0-9a-f]{6,}$|(?<=-)[a-z0-9]{8,10}-[a-z0-9]{5}$")
_TOUCHED = "seatrial.dev/touched"


async def names_of(call: Call, namespace: str, upstream: Upstream) -> list[str]:
    """Empty if it would change nothing, or fail anyway. A dry run tells what it would do."""
    old = (await upstream.ask(call.to_its_object("GET"))) if call.name else None
    if call.method == "DELETE":  # whose options are in its body, where a dry run could not be asked for
        exists = not old or old.status not in (401, 404)
        return names_of_write("delete", call.resource, call.name, old.content() if old else {}, {}, namespace) * exists
    if not (new := await upstream.ask(call.dry().with_headers(accept="").in_json())).is_ok:
        return []
    if old and old.status == 403:  # it may patch what it may not get
        old = await upstream.ask(call.to_its_object("PATCH", {}).dry())
    is_new = call.method == "POST" or not old or old.status == 404
    before = {} if is_new or not old else old.content()
    return names_of_write("create" if is_new else "update", call.resource, call.name, before, new.content(), namespace)


def names_of_write(verb: str, resource: str, name: str, old: Obj, new: Obj, namespace: str) -> list[str]:
    """An operator writes a status many times. So such a write has further names, one for each thing that it says."""
    fields = changed_fields(old, new) if verb == "update" else []
    if verb == "update" and not fields:
        return []
    metadata = (new or old).get("metadata", {})
    name, prefix = name or metadata.get("name", ""), metadata.get("generateName", "")
    if prefix and not name.removeprefix(prefix).isdigit():
        name = f"{prefix}*"
    name = _RANDOM.sub("*", name.replace(namespace, "NAMESPACE"))
    if len(fields) > 1 and "status" in fields:  # it comes along or not, by timing
        fields.remove("status")
    write = ":".join(filter(None, [verb, f"{resource}/{name}", "+".join(fields)]))
    news = _news(old.get("status") or {}, new.get("status") or {}) if fields == ["status"] else []
    return [write, *(f"{write}.{each}" for each in news)]


def _news(old: Obj, new: Obj) -> list[str]:
    changed = [key for key in sorted(old.keys() | new.keys()) if old.get(key) != new.get(key)]
    phases = [key for key in changed if key in ("phase", "state") and isinstance(new.get(key), str)]
    return [f"{key}={'-'.join(re.findall('[A-Za-z]+', new[key])[:6])}" for key in phases] + [
        key for key in changed if key not in phases
    ]


def changed_fields(old: Obj, new: Obj) -> list[str]:
    fields = []
    for part in sorted(old.keys() | new.keys()):
        before, after = old.get(part) or {}, new.get(part) or {}
        if part in ("metadata", "spec") and isinstance(before, dict) and isinstance(after, dict):
            keys = sorted((before.keys() | after.keys()) - _BOOKKEEPING)
            fields += [f"{part}.{key}" for key in keys if before.get(key) != after.get(key)]
        elif before != after:
            fields.append(part)
    return fields


async def refusal_of(call: Call, upstream: Upstream) -> Answer:
    """A conflict is made real, since an operator may rightly count on the event of the write that got there first."""
    if call.method == "PUT" or (call.method == "PATCH" and b'"resourceVersion"' in call.body):
        for value in (secrets.token_hex(3), None):
            await upstream.ask(call.to_its_object("PATCH", {"metadata": {"annotations": {_TOUCHED: value}}}))
        if (answer := await upstream.ask(call.dry())).status == 409:
            return answer
    return Answer.failure(500, "InternalError", "etcdserver: leader changed")
