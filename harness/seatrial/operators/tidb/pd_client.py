"""The writer's client for PD alone, which serves etcd's key-value API over HTTP."""

import base64
import json
import urllib.request
from typing import Any


def _call(target: Any, path: str, **fields: str) -> Any:
    body = json.dumps({name: base64.b64encode(text.encode()).decode() for name, text in fields.items()})
    url = f"http://{target.host}:{target.port}{path}"
    with urllib.request.urlopen(url, body.encode() if fields else None, target.timeout * 0.8) as response:
        return json.load(response)


def write(target: Any, number: int) -> None:
    _call(target, "/v3/kv/put", key=f"/{target.table}/{number}", value="1")


def read_all(target: Any) -> list[int]:
    found = _call(target, "/v3/kv/range", key=f"/{target.table}/", range_end=f"/{target.table}0")  # "0" follows "/"
    return [int(base64.b64decode(entry["key"]).rpartition(b"/")[2]) for entry in found.get("kvs", [])]


def version(target: Any) -> str:
    # The header makes a follower answer for itself, where it would otherwise pass the question to the leader.
    url = f"http://{target.host}:{target.port}/pd/api/v1/version"
    request = urllib.request.Request(url, headers={"PD-Allow-Follower-Handle": "true"})
    with urllib.request.urlopen(request, timeout=5) as response:
        return str(json.load(response)["version"])
