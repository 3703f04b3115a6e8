"""Keeps passwords, tokens and keys out of everything that is written or shown.

A value is secret by where it stands: in a Secret, or in a field, variable or argument with that role. Such a value is
then masked wherever else it appears. Shapes catch those that stand only in text.
"""

import contextlib
import dataclasses
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote

from seatrial.diagnose.findings import Finding
from seatrial.host.documents import parse_documents
from seatrial.model.errors import UsageError
from seatrial.model.objects import Obj, dig
from seatrial.model.snapshot import LogLine, Snapshot
from seatrial.observe.record import shapes
from seatrial.observe.record.key_blocks import KeyBlocks
from seatrial.observe.record.known_secrets import LONG_ENOUGH, SHORTEST, KnownSecrets, Span, is_word
from seatrial.observe.record.public_names import PublicNames
from seatrial.observe.record.roles import HIDING, Role, is_secret, looks_generated, role_of, role_within, variable_role
from seatrial.observe.record.secret_values import PARTS, secrets_in, values_of

MASK = "[redacted]"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
FAULT_FIELDS = "seatrial.dev/fault"
"""The type of the Secret that holds the secret fields of a user's fault."""

_NEVER_PRINTED = ("helm.sh/release.v1", FAULT_FIELDS)
_BOOKKEEPING = ("apiVersion", "uid", "resourceVersion", "time")
_VOCABULARY = ("kind", "type", "reason", "phase", "status")
_MOST_OVERHEARD = 100
"""A log may print a new token on each line, and every value that is remembered slows the search."""
_MOST_CLEAN, _LONGEST_CLEAN = 20_000, 200
_COLOUR = re.compile(r"(?:\x1b|\\+(?:u001[bB]|x1[bB]|033))\[[0-9;]*[mK]")
_PLACEHOLDER = re.compile(
    r"[$<{\[].*|%\W*[sv]|(?i:(?:\w*_)?(?:pass(?:word|wd)?|pwd|secret|redacted|masked|hidden|x+))|[a-z_]+[.(\[][a-z_.(\[]+"
)
_OPTION = re.compile(r"(--?[\w.-]+|[\w.-]+(?==\S+$))(?:=(.*))?", re.S)
_KEY_NAME = re.compile(r"[\w.-]+")
_NESTED = re.compile(r"(?i)(?:passwords?|tokens?|credentials|(?:api|access|secret)_?keys?)\"?: *[\n{\[]")

Value = TypeVar("Value")


class Shown(NamedTuple):
    snapshot: Snapshot
    findings: list[Finding]


@dataclasses.dataclass
class Stream:
    """What earlier lines of a log, or of other output, mean for the next ones."""

    keys: KeyBlocks = dataclasses.field(default_factory=KeyBlocks)
    unfinished: str = ""


class Redactor:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """Between tests, so that the work does not grow with the run."""
        self.known = KnownSecrets()
        self._public = PublicNames()
        self._overheard: set[str] = set()
        self._clean: dict[str, int] = {}
        """Values that held no secret while so many forms were known. Objects repeat theirs with each change."""

    def learn(self, obj: Obj) -> None:
        """Remember the secrets that this object holds."""
        self.object(obj)

    def text(self, text: str, stream: Stream | None = None) -> str:
        return self._text(text, stream or Stream(), set())

    def object(self, obj: Obj) -> Obj:
        """A copy that is safe to store."""
        self._public.add_those_of(obj)
        return self._mapping(obj)

    def variable(self, name: str, value: Any) -> Any:
        """A safe copy of a value that a program is given under this name."""
        return self._walk(value, variable_role(name), name)

    def known_spans(self, text: str) -> list[Span]:
        return [(start, end) for start, end in self.known.spans(text) if text[start:end] not in self._public]

    def snapshot(self, snapshot: Snapshot) -> Snapshot:
        return self.shown(snapshot, ()).snapshot

    def shown(self, snapshot: Snapshot, findings: Sequence[Finding]) -> Shown:
        """Safe copies of a snapshot, and of what a diagnosis found in the original.

        What holds no secret is shared with the original, so that a large snapshot is not in memory twice.
        """
        for obj in snapshot.objects:
            self._public.add_those_of(obj)
        for secret in snapshot.all("Secret"):
            self._learn_secret(secret)
        hidden: set[str] = set()
        before_objects, objects = len(self.known.forms), self._objects(snapshot)
        before_texts, safe = len(self.known.forms), self._texts(snapshot, hidden)
        # A late object or line may have taught a secret that an early one holds.
        safe = safe if len(self.known.forms) == before_texts else self._texts(snapshot, hidden)
        objects = objects if len(self.known.forms) == before_objects else self._objects(snapshot)
        # A finding may quote a secret without the words that gave it away, or clip it.
        quoted = KnownSecrets()
        quoted.add_forms(value for value in hidden if findings and self._is_distinctive(value))

        def text(said: str) -> str:
            return self.text(_masked(said, quoted.spans(said)))

        return Shown(
            dataclasses.replace(safe, objects=objects),
            [
                dataclasses.replace(
                    each, summary=text(each.summary), evidence=tuple(map(text, each.evidence)), advice=text(each.advice)
                )
                for each in findings
            ],
        )

    def _text(self, text: str, stream: Stream, hidden: set[str]) -> str:
        """A text that holds a secret loses its colour codes, since they may stand in the middle of one."""
        plain = _COLOUR.sub("", text) if "[" in text and ("\x1b" in text or "\\" in text) else text
        whole, skipped = stream.unfinished + plain, len(stream.unfinished)
        stream.unfinished = shapes.unfinished(whole)
        spans = [(start - skipped, end - skipped) for start, end in self._overhear(whole) if start >= skipped]
        spans += stream.keys.spans(plain)
        hidden.update(plain[start:end] for start, end in spans)
        if '":' in plain and _NESTED.search(plain):
            self._learn_document(plain)
        spans += self.known_spans(plain)
        return _masked(plain, spans) if spans else text

    def _overhear(self, text: str) -> list[Span]:
        """What a shape gives away is remembered, since a program may print it bare too."""
        spans = []
        for start, end, role in shapes.in_text(text):
            value = text[start:end]
            if role is not Role.PASSWORD and self._public.whole.issuperset(value.split("/")):
                continue
            if role is Role.REFERENCE and self._public.is_derived(value):
                continue
            spans.append((start, end))
            is_new = len(self._overheard) < _MOST_OVERHEARD and value not in self._overheard
            if is_new and self._is_distinctive(value) and (role is Role.PASSWORD or looks_generated(value)):
                self._overheard.add(value)
                self._remember(value, unquote(value))
        return spans

    def _is_distinctive(self, value: str) -> bool:
        is_common = is_word(value) or value in self._public or _PLACEHOLDER.fullmatch(value)
        return len(value) >= SHORTEST and not is_common

    def _objects(self, snapshot: Snapshot) -> list[Obj]:
        return [_unless_equal(self._mapping(obj), obj) for obj in snapshot.objects]

    def _texts(self, snapshot: Snapshot, hidden: set[str]) -> Snapshot:
        said = {event.message for event in snapshot.events}
        messages = {message: self._text(message, Stream(), hidden) for message in sorted(said)}
        return dataclasses.replace(
            snapshot,
            events=[_unless_equal(event._replace(message=messages[event.message]), event) for event in snapshot.events],
            logs={source: self._lines(lines, hidden) for source, lines in snapshot.logs.items()},
            api_error=self.text(snapshot.api_error),
        )

    def _lines(self, lines: list[LogLine], hidden: set[str]) -> list[LogLine]:
        texts = self._text("\n".join(line.text for line in lines), Stream(), hidden).split("\n")
        return [
            line if text == line.text else LogLine(line.time, text) for line, text in zip(lines, texts, strict=False)
        ]

    def _remember(self, *values: str) -> None:
        for value in map(str.strip, values):
            if len(value) >= SHORTEST and is_secret(Role.SECRET, value):
                self.known.add(value)

    def _learn_value(self, value: str, *, is_named_secret: bool) -> None:
        if value not in self.known and (parts := list(secrets_in(value, is_named_secret=is_named_secret))):
            self._remember(*parts)
            self.known.add_encoded(value)

    def _learn_document(self, text: str) -> None:
        """JSON inside a text has fields too."""
        for line in text.split("\n"):
            if "{" in line and _NESTED.search(line):
                with contextlib.suppress(ValueError, RecursionError):
                    self._walk(json.JSONDecoder().raw_decode(line, line.index("{"))[0])

    def _walk(self, value: Any, role: Role = Role.UNKNOWN, name: str = "") -> Any:
        if isinstance(value, str):
            return self._string(value, role)
        if isinstance(value, dict):
            return self._mapping(value, role, name)
        if isinstance(value, list | tuple):
            if role not in HIDING and value[1:] and all(isinstance(item, str) for item in value):
                return self._arguments(value)
            return [self._walk(item, role, name) for item in value]
        if type(value) in (int, float) and value and role in (Role.PASSWORD, Role.SECRET):
            return MASK if self._string(str(value), role) == MASK else value
        return value

    def _string(self, value: str, role: Role) -> str:
        if role is not Role.PASSWORD and value in self._public.whole:
            return value
        if is_secret(role, value):
            self._learn_value(value, is_named_secret=True)
            return MASK
        if "\n" in value and _NESTED.search(value):
            with contextlib.suppress(UsageError):  # it may be any other kind of file
                self._walk([each for each in parse_documents(value, "") if isinstance(each, dict)])
        learned = len(self.known.forms)
        if len(value) < SHORTEST or self._clean.get(value) == learned:
            return value
        if (safe := self.text(value)) == value and len(value) <= _LONGEST_CLEAN and len(self._clean) < _MOST_CLEAN:
            self._clean[value] = learned
        return safe

    def _arguments(self, arguments: Sequence[str], program: str = "") -> list[str]:
        safe, flag = [], ""
        for argument in arguments:
            option = _OPTION.fullmatch(argument)
            if option and option[2] is not None:
                value = self._string(option[2], variable_role(option[1]))
                safe.append(self.text(f"{option[1]}={value}") if value == option[2] else f"{option[1]}={value}")
            else:
                safe.append(self._string(argument, variable_role(flag) if flag and not option else Role.UNKNOWN))
            flag = option[1] if option and option[2] is None and len(option[1]) > 2 else ""
        between = shapes.BETWEEN_ARGUMENTS
        line = between.join([program, *safe, ""])
        # A quote that is never closed must not swallow the next argument.
        spans = [(start, min(end, line.find(between, start))) for start, end, _ in shapes.in_command(line)]
        self._remember(*(line[start:end] for start, end in spans))
        return _masked(line, spans).split(between)[1:-1] if spans else safe

    def _mapping(self, holder: Obj, role: Role = Role.UNKNOWN, name: str = "") -> Obj:
        kind, safe = holder.get("kind"), dict[str, Any]()
        if kind == "Secret":
            self._learn_secret(holder)
        for key, item in holder.items():
            if key in (LAST_APPLIED, "managedFields"):
                continue
            if isinstance(item, str) and (key in _BOOKKEEPING or (key in _VOCABULARY and item.isalpha())):
                safe[key] = item
            elif key == "binaryData":
                safe[key] = "(omitted)"
            elif kind == "Secret" and key in PARTS and isinstance(item, dict):
                readable = {key for key, text in values_of({key: item}) if self._is_identity(key, text)}
                safe[key] = {entry: value if entry in readable else MASK for entry, value in item.items()}
            elif kind == "ConfigMap" and key == "data" and isinstance(item, dict):
                safe[key] = {entry: self.variable(str(entry), value) for entry, value in item.items()}
            elif key == "args" and isinstance(item, list) and all(isinstance(each, str) for each in item):
                safe[key] = self._arguments(item, _program_of(holder))
            else:
                safe[key] = self._walk(item, _role_in(holder, role, name, str(key)), str(key))
        return safe

    def _is_identity(self, key: str, text: str) -> bool:
        return (
            role_of(key) is Role.IDENTITY
            and not key.endswith("s")
            and "\n" not in text.strip()
            and self.text(text) == text
        )

    def _learn_secret(self, secret: Obj) -> None:
        if secret.get("type") in _NEVER_PRINTED:
            return
        values = list(values_of(secret))
        with contextlib.suppress(ValueError, AttributeError, TypeError):
            values += values_of(json.loads(dig(secret, "metadata.annotations", {}).get(LAST_APPLIED, "{}")))
        for key, value in values:
            if role_of(key) is Role.IDENTITY and not key.endswith("s") and re.fullmatch(r"[\w.:/-]+\s*", value):
                self._public.add(value.strip())
            elif value != MASK and (role_of(key) in HIDING or len(value) >= LONG_ENOUGH):
                self._learn_value(value, is_named_secret=role_of(key) in HIDING and not key.endswith("pgpass"))


def _role_in(holder: Obj, holders_role: Role, holders_name: str, key: str) -> Role:
    role = role_within(holders_name, holders_role, key)
    if key == "value" and role not in HIDING:
        if isinstance(holder.get("name"), str):
            return variable_role(holder["name"])
        return role_of(str(holder.get("key", "")))
    if role is Role.SECRET and key.endswith("Key") and _KEY_NAME.fullmatch(str(holder[key])):
        # As in {secretName: login, secretKey: password}.
        others = (str(other).lower() for other in (holders_name, *holder) if not str(other).endswith("Key"))
        return Role.DOUBTFUL if any("secret" in other for other in others) else role
    return role


def _program_of(container: Obj) -> str:
    command = container.get("command")
    image = str(container.get("image", "")).rpartition("/")[2].partition(":")[0]
    return " ".join(map(str, command)) if isinstance(command, list) else str(command or image)


def _masked(text: str, spans: Iterable[Span]) -> str:
    pieces, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join(pieces) + text[position:]


def _unless_equal(copy: Value, original: Value) -> Value:
    return original if copy == original else copy
