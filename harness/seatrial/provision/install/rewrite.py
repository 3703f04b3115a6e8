"""Replaces image names in objects. Run as a program, it is Helm's post-renderer."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from seatrial.host.documents import parse_documents
from seatrial.host.kubernetes_yaml import dump_all
from seatrial.model.images import REFERENCE

# Only with a tag or a digest: a bare word such as "postgres" is more often a name than an image.
_IN_TEXT = re.compile(rf"(?<![\w./:@-])(?=[\w./:-]*[:@]\w){REFERENCE.pattern}(?![\w/:@-])")
_CONTAINER_LISTS = ("containers", "initContainers")


def rewrite(value: Any, replacement: Callable[[str], str | None], key: str = "") -> Any:
    """Operators pass their own image around in arguments and variables, so every string is searched."""
    if isinstance(value, str):
        if key == "image":
            return replacement(value) or value
        return _IN_TEXT.sub(lambda found: replacement(found[0]) or found[0], value) if ":" in value else value
    if isinstance(value, list):
        return [rewrite(item, replacement, key) for item in value]
    if not isinstance(value, dict) or value.get("kind") == "CustomResourceDefinition":
        return value
    result = {name: rewrite(item, replacement, name) for name, item in value.items()}
    if result.get("image") != value.get("image") and (key in _CONTAINER_LISTS or "imagePullPolicy" in value):
        result["imagePullPolicy"] = "IfNotPresent"
    return result


def container_images(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from container_images(item, key)
    elif isinstance(value, dict) and value.get("kind") != "CustomResourceDefinition":
        if key in _CONTAINER_LISTS and isinstance(value.get("image"), str):
            yield value["image"]
        for name, item in value.items():
            yield from container_images(item, name)


def named_images(value: Any, is_image: bool = False) -> Iterator[str]:
    """The names with a tag or a digest under keys such as `image`, `imageName` and `images`."""
    if isinstance(value, str) and is_image and _IN_TEXT.fullmatch(value):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from named_images(item, is_image)
    elif isinstance(value, dict) and value.get("kind") != "CustomResourceDefinition":
        for name, item in value.items():
            yield from named_images(item, is_image or "image" in str(name).lower())


if __name__ == "__main__":
    _replacements = json.loads(sys.argv[1])
    _documents = parse_documents(sys.stdin.read(), "the rendered chart")
    print(dump_all([rewrite(document, _replacements.get) for document in _documents]))
