"""Takes the secrets out of an example, since the skeleton that quotes it will be committed."""

import base64
from typing import Any

from seatrial.model.objects import Obj, Ref
from seatrial.observe.record.redaction import MASK, Redactor
from seatrial.observe.record.secret_values import PARTS, values_of

TEST_PASSWORD = "Only-for-tests-1"
_TEST_NUMBER = 12345678


def without_secrets(objects: list[Obj]) -> tuple[list[Obj], list[str]]:
    """The objects with a password for tests in place of each secret, and where those were."""
    redactor, replaced = Redactor(), list[str]()
    for obj in objects:
        redactor.learn(obj)

    def merged(given: Any, safe: Any, path: str) -> Any:
        if given == safe:
            return given
        if isinstance(given, dict) and isinstance(safe, dict):
            return {key: merged(given[key], safe[key], f"{path}.{key}") for key in safe}
        if isinstance(given, list):
            return [merged(*pair, f"{path}[{index}]") for index, pair in enumerate(zip(given, safe, strict=True))]
        if isinstance(given, dict):  # binaryData, which a recording leaves out for its size
            return given
        replaced.append(path.replace(" .", " "))
        return safe.replace(MASK, TEST_PASSWORD) if isinstance(given, str) else _TEST_NUMBER

    return [merged(obj, _safe(obj, redactor), f"{Ref.of(obj)} ") for obj in objects], replaced


def _safe(obj: Obj, redactor: Redactor) -> Obj:
    """In a Secret, a connection string keeps its host."""
    safe = redactor.object(obj)
    for part in PARTS if obj["kind"] == "Secret" else ():
        for key, value in values_of({part: obj.get(part)}):
            if safe[part].get(key) == MASK:
                masked = redactor.text(value)
                text = (masked if MASK in masked and "\n" not in value.strip() else MASK).replace(MASK, TEST_PASSWORD)
                text = text if value else ""
                safe[part][key] = base64.b64encode(text.encode(errors="replace")).decode() if part == "data" else text
    return safe
