"""The fields of the spec that are handed on to the members' pods."""

import hashlib
import json
from typing import Any

Obj = dict[str, Any]
_OF_THE_POD = ("tolerations", "enableServiceLinks", "terminationGracePeriodSeconds")
_ALL = (*_OF_THE_POD, "podLabels", "podAnnotations", "env")


def applied(database: Obj, template: Obj, hash_key: str) -> Obj:
    """The operator's own labels, annotations and variables win. The template's hash covers the options too."""
    options = {name: database["spec"][name] for name in _ALL if name in database["spec"]}
    if not options:
        return template
    metadata, (first, *others) = template["metadata"], template["spec"]["containers"]
    digest = hashlib.sha256(json.dumps([metadata["annotations"][hash_key], options], sort_keys=True).encode())
    notes = options.get("podAnnotations", {}) | metadata["annotations"] | {hash_key: digest.hexdigest()[:10]}
    spec = template["spec"] | {name: options[name] for name in _OF_THE_POD if name in options}
    spec["containers"] = [first | {"env": [*options.get("env", []), *first["env"]]}, *others]
    return {
        "metadata": {"labels": options.get("podLabels", {}) | metadata["labels"], "annotations": notes},
        "spec": spec,
    }


def replacing(old: Obj, new: Obj) -> Obj:
    """The merge patch from one template to the other. Such a patch removes only what it sets to null."""
    maps = {name: dict.fromkeys(old["metadata"][name]) | new["metadata"][name] for name in ("labels", "annotations")}
    return {"metadata": maps, "spec": dict.fromkeys(_OF_THE_POD) | new["spec"]}
