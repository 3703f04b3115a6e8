"""Keeps passwords, tokens and keys out of everything that is written or shown.

Values learned from Secrets are masked wherever they appear; patterns catch those that no Secret holds.
"""

import base64
import contextlib
import dataclasses
import json
import re
import threading
from collections.abc import Iterator
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus, unquote

from seatrial.model.objects import Obj, dig, name_of
from seatrial.model.snapshot import LogLine, Snapshot

MASK = "[redacted]"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

_WORDS = (
    r"pass(?:word|wd|phrase)|pwd|secret|token|credentials?|(?:api|access|private|secret|license|encryption)[-_]?key"
)
_SENSITIVE_NAME = re.compile(rf"(?:{_WORDS}|(?<![a-z])(?:pass|pw|auth)|client-key-data)$", re.I)
_PUBLIC_KEY = re.compile(
    r"(?:^|[-_.]|pg|db)(?:user(?:[-_]?name)?|login|host(?:[-_]?name)?|port|db(?:[-_]?name)?|database(?:[-_]?name)?|"
    r"namespace|endpoint|address|region|bucket|sslmode)$",
    re.I,
)
_NOT_A_SECRET = re.compile(
    r"(?i:true|false|yes|no|on|off|null|none|nil|<nil>)|\d{1,5}|\*+|\$[({]?\w+[)}]?|\[redacted\]|"
)
_VALUE = r"""(?:\\*"(?P<a>[^"\n]*?)\\*"|'(?P<b>[^'\n]*)'|(?P<c>[^\s"'\\,;&{}\[\]()][^\s"'\\,;&}\])]*))"""
_ASSIGNED = r"""\\*["']?[ \t]*[:=]"""
_ENDINGS = ("pass(?:word|wd|phrase)?", "pwd", "secret", "token", "credentials?", "key", "auth")
# Each pattern comes after its cue: what the text must hold, in lower case, for the pattern to stand a chance.
# Every alternative of a cue begins with a plain character, which lets `re` skip ahead; the patterns cannot.
_SHAPES = [
    (re.compile(cue), re.compile(pattern, re.I))
    for cue, pattern in (
        ("@", r"://[^\s:/@]*:(?P<a>[^\s/\"']+)@"),
        ("@tcp|@unix", r"(?<![^\s\"'=])\w+:(?P<a>[^\s\"']{1,256})@(?:tcp|unix)\("),
        (
            "|".join(ending + _ASSIGNED for ending in _ENDINGS),
            rf"""(?:{_WORDS}|(?<![a-z])(?:pass|auth))\\*["']?[ \t]*(?P<sign>[:=])[ \t]*{_VALUE}""",
        ),
        ("password |token ", rf"--[\w-]{{0,40}}(?:password|token) +(?!-){_VALUE}"),
        (
            "identified |password ",
            r"""(?:identified (?:with \w+ )?by|password) +(?:'(?P<a>[^'\n]+)'|\\*"(?P<b>[^"\n]+?)\\*")""",
        ),
        ("bearer |authorization", r"(?:bearer|authorization\W{1,6}basic) +(?P<a>[\w.~+/=-]{8,})"),
        ("-p(?<= -p)", r"\bmysql\w* [^\n|;]{0,200}?(?<= )-p(?P<a>[^\s\"'$-][^\s\"']+)"),
        ("eyj", r"\b(?P<a>eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"),
    )
]
_ANY_CUE = re.compile("|".join(cue.pattern for cue, _ in _SHAPES))
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END|\Z)", re.S)
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{40,}={0,2}|[A-Za-z0-9+/]+={1,2}")
_PROSE = re.compile(r"[A-Za-z][a-z]* [\w\"]")
_LONG_ENOUGH = 8

Value = TypeVar("Value")


class Redactor:
    def __init__(self) -> None:
        self._literals: tuple[str, ...] = ()
        self._words: tuple[tuple[str, re.Pattern[str]], ...] = ()
        self._secrets: set[str] = set()
        self._public: set[str] = set()
        self._lock = threading.Lock()

    def learn(self, obj: Obj) -> None:
        """Remember the secrets that this object holds."""
        if obj.get("kind") != "Secret":
            self._walk(obj)
            return
        self._public.add(name_of(obj))
        if obj.get("type") == "helm.sh/release.v1":  # a large archive that nothing ever prints
            return
        with contextlib.suppress(ValueError, AttributeError):
            self._learn_values(json.loads(dig(obj, "metadata.annotations", {}).get(LAST_APPLIED, "{}")))
        self._learn_values(obj)

    def text(self, text: str) -> str:
        for literal in self._literals:
            if literal in text:
                text = text.replace(literal, MASK)
        for word, pattern in self._words:
            if word in text:
                text = pattern.sub(MASK, text)
        if "PRIVATE KEY-----" in text:
            text = _PRIVATE_KEY.sub(lambda block: _KEY_MATERIAL.sub(MASK, block[0]), text)
        if not _ANY_CUE.search(text.lower()):
            return text
        return "\n".join(
            [self._by_pattern(line) if _ANY_CUE.search(line.lower()) else line for line in text.split("\n")]
        )

    def object(self, obj: Obj) -> Obj:
        """A copy that is safe to store."""
        if obj.get("kind") != "Secret":
            return dict(self._walk(obj))
        values = {part: obj[part] for part in ("data", "stringData") if isinstance(obj.get(part), dict)}
        safe = self._walk({key: value for key, value in obj.items() if key not in ("data", "stringData")})
        for part, held in values.items():
            plain = dict(_secret_values({part: held}))
            readable = {key for key, text in plain.items() if _PUBLIC_KEY.search(key) and self.text(text) == text}
            safe[part] = {key: value if key in readable else MASK for key, value in held.items()}
        return dict(safe)

    def snapshot(self, snapshot: Snapshot) -> Snapshot:
        """Applied before a diagnosis, which clips long lines and could cut a secret in two.

        What holds no secret is shared with the original, so that a large snapshot is not in memory twice.
        """
        objects = [_unless_equal(self.object(obj), obj) for obj in snapshot.objects]  # first: they teach secrets
        messages = {message: self.text(message) for message in {event.message for event in snapshot.events}}
        return dataclasses.replace(
            snapshot,
            objects=objects,
            events=[_unless_equal(event._replace(message=messages[event.message]), event) for event in snapshot.events],
            logs={source: self._lines(lines) for source, lines in snapshot.logs.items()},
            api_error=self.text(snapshot.api_error),
        )

    def _lines(self, lines: list[LogLine]) -> list[LogLine]:
        texts = self.text("\n".join(line.text for line in lines)).split("\n")
        return [
            line if text == line.text else LogLine(line.time, text) for line, text in zip(lines, texts, strict=False)
        ]

    def _learn_values(self, secret: Obj) -> None:
        values = list(_secret_values(secret))
        self._public.update(value for key, value in values if _PUBLIC_KEY.search(key) and "@" not in value)
        for key, value in values:
            named_secret = bool(_SENSITIVE_NAME.search(key))
            inner = [value[start:end] for start, end in self._spans(value)]
            if key.endswith("pgpass"):
                inner = [line.split(":", 4)[-1] for line in value.splitlines()]
            if "PRIVATE KEY-----" in value:
                inner = [line for line in value.split() if len(line) >= 40]
            for part in inner:
                self._remember(part)
                self._remember(unquote(part))
            if inner and not named_secret:  # a connection string: its host and user stay readable
                self._add_literals(_base64_forms(value))
            elif named_secret or (len(value) >= _LONG_ENOUGH and not _PUBLIC_KEY.search(key) and "CERTIF" not in value):
                for line in value.splitlines():
                    if named_secret or len(line) >= _LONG_ENOUGH:
                        self._remember(line)
                self._add_literals(_base64_forms(value))

    def _remember(self, value: str) -> None:
        value = value.strip()
        # A password that equals the user name cannot be hidden while the name stays readable.
        if value in self._secrets or value in self._public or len(value) < 4 or _NOT_A_SECRET.fullmatch(value):
            return
        self._secrets.add(value)
        if len(value) < _LONG_ENOUGH:
            with self._lock:
                self._words += ((value, re.compile(rf"(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9])")),)
            self._add_literals({base64.b64encode(value.encode(errors="replace")).decode()})
            return
        raw = value.encode(errors="replace")
        escaped = {json.dumps(value)[1:-1], quote(raw, safe=""), quote_plus(raw), repr(value)[1:-1]}
        self._add_literals({value, *escaped, *_base64_forms(value)})

    def _add_literals(self, literals: set[str]) -> None:
        with self._lock:
            self._literals = tuple(sorted({*self._literals, *literals}, key=len, reverse=True))

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        lowered = text.lower()
        for cue, pattern in _SHAPES:
            for found in pattern.finditer(text) if cue.search(lowered) else ():
                groups = found.groupdict()
                group = next(name for name in "abc" if groups.get(name) is not None)
                # "reading password: permission denied" is a sentence, not an assignment.
                sentence = group == "c" and groups.get("sign") == ":" and _PROSE.match(text, found.start(group))
                if not (sentence or found[group] in self._public or _NOT_A_SECRET.fullmatch(found[group])):
                    yield found.span(group)

    def _by_pattern(self, line: str) -> str:
        pieces, position = [], 0
        for start, end in sorted(self._spans(line)):
            if start >= position:
                pieces += [line[position:start], MASK]
            position = max(position, end)
        return "".join(pieces) + line[position:]

    def _walk(self, value: Any, name: str = "") -> Any:
        if isinstance(value, str):
            # A bare `secret` or `...Secret` field of a resource names a Secret.
            names_one = (
                name.endswith(("Secret", "secret", "Credentials", "credentials")) and "client" not in name.lower()
            )
            if name and not names_one and _SENSITIVE_NAME.search(name) and not _NOT_A_SECRET.fullmatch(value):
                self._remember(value)
                return MASK
            return self.text(value)
        if isinstance(value, list):
            flags = [
                item if isinstance(item, str) and item.startswith("--") and "=" not in item else "" for item in value
            ]
            return [self._walk(item, flag) for item, flag in zip(value, ["", *flags], strict=False)]
        if isinstance(value, dict):
            variable = str(value.get("name", ""))
            return {
                key: "(omitted)" if key == "binaryData" else self._walk(item, variable if key == "value" else str(key))
                for key, item in value.items()
                if key not in (LAST_APPLIED, "managedFields")
            }
        return value


def _unless_equal(copy: Value, original: Value) -> Value:
    return original if copy == original else copy


def _secret_values(secret: Obj) -> Iterator[tuple[str, str]]:
    for part in ("data", "stringData"):
        for key, value in secret[part].items() if isinstance(secret.get(part), dict) else ():
            text = str(value)
            if part == "data":
                with contextlib.suppress(ValueError):
                    text = base64.b64decode(text).decode(errors="surrogateescape")
            yield str(key), text


def _base64_forms(value: str) -> set[str]:
    """The value encoded alone, and as it reads at each offset inside a longer encoded text."""
    raw = value.encode(errors="surrogateescape" if not re.search("[\ud800-\udc7f\udd00-\udfff]", value) else "replace")
    forms = {base64.b64encode(raw).decode()}
    for offset in range(3):
        encoded = base64.b64encode(b"\0" * offset + raw).decode()
        forms.add(encoded[(offset * 8 + 5) // 6 : (offset + len(raw)) * 8 // 6])
    return {form for form in forms if len(form) >= _LONG_ENOUGH}
