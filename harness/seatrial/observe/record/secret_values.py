"""Which parts of a Secret's value to look for elsewhere. It may be a password, a connection string or a whole file."""

import base64
import contextlib
import re
from collections.abc import Iterator
from urllib.parse import unquote

from seatrial.model.objects import Obj
from seatrial.observe.record import shapes
from seatrial.observe.record.known_secrets import LONG_ENOUGH, is_word
from seatrial.observe.record.roles import Role, looks_generated, role_of

PARTS = ("data", "stringData")
_PAIR = re.compile(r"""(?<![\w.-])([\w.-]++)["']?[ \t]*[:=][ \t]*(?:"([^"]*)"|'([^']*)'|(?![{\[/])([^\s,;&]+))""")
_HEADING = re.compile(r"\[.*\]|[\w\"'. -]+[:{\[ ]*[:{\[]|</?[\w.-]+>|-----.*-----|\W*")
_PLAIN_SETTING = re.compile(r"[\d.:/]+[A-Za-z]{0,3}|/.*|\w+://.*|[\w.-]+:\d+|[a-z-]+(?:[._][a-z-]+)+")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]*")


def values_of(secret: Obj) -> Iterator[tuple[str, str]]:
    for part in PARTS:
        for key, value in secret[part].items() if isinstance(secret.get(part), dict) else ():
            text = str(value)
            if part == "data":
                with contextlib.suppress(ValueError):
                    text = base64.b64decode("".join(text.split()), validate=True).decode(errors="surrogateescape")
            yield str(key), text


def secrets_in(value: str, *, is_named_secret: bool) -> Iterator[str]:
    """The host and the user of a connection string stay readable, and so do a file's headings."""
    lines = [line.strip() for line in _CERTIFICATE.sub("", value).splitlines()]
    if is_named_secret and len(lines) == 1:
        yield lines[0]
    for line in lines:
        if len(line) < LONG_ENOUGH or (lines[1:] and _HEADING.fullmatch(line)):
            continue
        inner = [line[start:end] for start, end, _ in shapes.in_text(line)]
        if line.count(":") >= 4 and (entry := re.fullmatch(r"[^:\s]+:(?:\d+|\*):[^:]+:[^:]+:(.+)", line)):  # .pgpass
            inner.append(entry[1])
        yield from (*inner, *map(unquote, inner))
        pairs = [(role_of(pair[1]), pair[pair.lastindex or 0]) for pair in _PAIR.finditer(line)]
        if not inner and not (lines[1:] and pairs and all(role is Role.IDENTITY for role, _ in pairs)):
            yield line
        yield from (text for role, text in pairs if "://" not in line and _may_be_secret(role, text))
        if " " in line:
            yield from (word for word in re.findall(r"""[^\s"',;=:@/]{12,}""", line) if looks_generated(word))


def _may_be_secret(role: Role, text: str) -> bool:
    """Unlike `/var/lib/mysql` or `512MB`, which logs print for reasons of their own."""
    is_plain = role in (Role.IDENTITY, Role.SETTING) or is_word(text) or _PLAIN_SETTING.fullmatch(text)
    return len(text) >= LONG_ENOUGH and not is_plain
