"""Keeps passwords, tokens and keys out of everything that is written or shown.

Values learned from Secrets are masked wherever they appear; patterns catch those that no Secret holds.
"""

import base64
import contextlib
import dataclasses
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar
from urllib.parse import unquote

from seatrial.model.objects import Obj, dig, name_of
from seatrial.model.snapshot import LogLine, Snapshot
from seatrial.observe.record.known_secrets import LONG_ENOUGH, SHORTEST, KnownSecrets, Span

MASK = "[redacted]"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

_WORDS = (
    r"pass(?:word|wd|phrase)|pwd|secret|token|credentials?|(?:api|access|private|secret|license|encryption)[-_]?key"
    r"|requirepass|masterauth"
)
# PGPASSWORD_SUPERUSER says whose password it is; PASSWORD_FILE says something about one.
_WHOSE = (
    r"(?-i:PASS(?:WORD|WD)(?:_(?!(?:FILE|FILENAME|PATH|DIR|NAME|KEY|REF|SECRET|ENV|ENCRYPTION|METHOD|TYPE|MODE|PLUGIN|"
    r"POLICY|LENGTH|AUTH|AUTHENTICATION|COMMAND|ENABLED|REQUIRED|TIMEOUT|TTL)(?![A-Z]))[A-Z0-9]{1,30}){1,4})"
)
_SENSITIVE_NAME = re.compile(rf"(?:{_WORDS}|{_WHOSE}|(?<![a-z])(?:pass|pw|auth)|client-key-data)$", re.I)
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
_ENDINGS = (r"pass(?:word\w{0,80}|wd\w{0,80}|phrase)?", "pwd", "secret", "token", "credentials?", "key", "auth")
# Each pattern comes after its cue: what the text must hold, in lower case, for the pattern to stand a chance.
# Every alternative of a cue begins with a plain character, which lets `re` skip ahead; the patterns cannot.
_SHAPES = [
    (re.compile(cue), re.compile(pattern, re.I))
    for cue, pattern in (
        ("@", r"://(?P<user>[^\s:/@]*):(?P<a>[^\s/\"']+)@(?!sha256:)"),
        ("@tcp|@unix", r"(?<![^\s\"'=])(?P<user>\w+):(?P<a>[^\s\"']{1,256})@(?:tcp|unix)\("),
        (
            "|".join(ending + _ASSIGNED for ending in _ENDINGS),
            rf"""(?:{_WORDS}|{_WHOSE}|(?<![a-z])(?:pass|auth))\\*["']?[ \t]*(?P<sign>[:=])[ \t]*{_VALUE}""",
        ),
        ("password |token ", rf"--[\w-]{{0,40}}(?:password|token) +(?!-){_VALUE}"),
        (
            "requirepass|masterauth",
            rf"""(?:requirepass|masterauth)(?:\\*["'],? ?|[ \t]+)(?![-=:]|(?:is|was|not|and|or|to|in|must) ){_VALUE}""",
        ),
        ("</", rf"<(?P<tag>[\w:.-]{{0,40}}(?:{_WORDS})(?:_\w+_hex)?)(?: [^<>]*)?>(?P<a>[^<]+)</(?P=tag)>"),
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
_COLOUR = re.compile(r"(?:\x1b|\\+(?:u001[bB]|x1[bB]|033))\[[0-9;]*[mK]")
_PLACEHOLDER = re.compile(
    r"[$<{\[].*|%\W*[sv]|(?:\w*_)?(?:pass(?:word|wd)?|pwd|secret|redacted|masked|hidden|x+)", re.I
)

Value = TypeVar("Value")


class Redactor:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """Between tests, so that the work does not grow with the run."""
        self.known = KnownSecrets()
        self._public: set[str] = set()

    def learn(self, obj: Obj) -> None:
        """Remember the secrets that this object holds."""
        if obj.get("kind") != "Secret":
            self._walk(obj)
            return
        self._public.add(name_of(obj))
        if obj.get("type") == "helm.sh/release.v1":  # a large archive that nothing ever prints
            return
        with contextlib.suppress(ValueError, AttributeError, TypeError):
            self._learn_values(json.loads(dig(obj, "metadata.annotations", {}).get(LAST_APPLIED, "{}")))
        self._learn_values(obj)

    def text(self, text: str) -> str:
        """A text that holds a secret loses its colour codes, since they may stand in the middle of one."""
        plain = _COLOUR.sub("", text) if "[" in text and ("\x1b" in text or "\\" in text) else text
        safe = self._plain_text(plain)
        return text if safe == plain else safe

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
        learned = len(self.known.forms)
        safe = self._snapshot(snapshot)
        # A late line may have taught a secret that an early one holds.
        return safe if len(self.known.forms) == learned else self._snapshot(snapshot)

    def _plain_text(self, text: str) -> str:
        spans: list[Span] = []
        if _ANY_CUE.search(text.lower()):
            offset = 0
            for line in text.split("\n"):
                if _ANY_CUE.search(line.lower()):
                    spans += [(offset + start, offset + end) for start, end in self._spans(line)]
                offset += len(line) + 1
        text = _masked(text, [*spans, *self.known.spans(text)])
        if "PRIVATE KEY-----" in text:
            text = _PRIVATE_KEY.sub(lambda block: _KEY_MATERIAL.sub(MASK, block[0]), text)
        return text

    def _snapshot(self, snapshot: Snapshot) -> Snapshot:
        objects = [_unless_equal(self.object(obj), obj) for obj in snapshot.objects]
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
                self.known.add_encoded(value)
            elif named_secret or (len(value) >= LONG_ENOUGH and not _PUBLIC_KEY.search(key) and "CERTIF" not in value):
                for line in value.splitlines():
                    if named_secret or len(line) >= LONG_ENOUGH:
                        self._remember(line)
                self.known.add_encoded(value)

    def _remember(self, value: str) -> None:
        value = value.strip()
        # A password that equals the user name cannot be hidden while the name stays readable.
        if len(value) >= SHORTEST and value not in self._public and not _NOT_A_SECRET.fullmatch(value):
            self.known.add(value)

    def _spans(self, text: str) -> Iterator[Span]:
        """What looks like a secret. The password of a URL is remembered, since a program may print it bare too."""
        lowered = text.lower()
        for cue, pattern in _SHAPES:
            for found in pattern.finditer(text) if cue.search(lowered) else ():
                groups = found.groupdict()
                group = next(name for name in "abc" if groups.get(name) is not None)
                # "reading password: permission denied" is a sentence, not an assignment.
                sentence = group == "c" and groups.get("sign") == ":" and _PROSE.match(text, found.start(group))
                if not (sentence or found[group] in self._public or _NOT_A_SECRET.fullmatch(found[group])):
                    if groups.get("user") not in (None, found[group]) and not _PLACEHOLDER.fullmatch(found[group]):
                        self._remember(found[group])
                        self._remember(unquote(found[group]))
                    yield found.span(group)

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


def _masked(text: str, spans: Iterable[Span]) -> str:
    pieces, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join(pieces) + text[position:]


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
