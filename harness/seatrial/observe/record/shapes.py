"""Finds secrets in text by what stands around them: assignments, command lines, SQL, URLs and headers."""

import functools
import re
import string
from collections.abc import Callable, Iterator
from typing import NamedTuple

from seatrial.diagnose.logs import SOUNDS_BAD
from seatrial.observe.record.roles import HIDING, Role, is_secret, role_of

BETWEEN_ARGUMENTS = "\x1f"
"""Joins a list of arguments into one command line. To `re` it is white space."""


class Found(NamedTuple):
    start: int
    end: int
    role: Role


# A group whose name begins with `v` is the value.
_QUOTED = (
    r"""(?:(?P<escape>\\*)"(?P<v1>(?:(?!(?P=escape)")(?:\\\\(?P=escape){2}|\\(?P=escape){2}"|[^\n]))*+)"""
    r"""|\\*(?:[EeNnb]|U&)?'(?P<v2>(?:[^'\\\n]|''(?=[^\s,;)])|\\'(?=[^\s,;)])|\\(?!'))*+)|\$(?P<dollar>\w*)\$(?P<v3>.+?)\$(?P=dollar)\$)"""
)
# A comma or a bracket may be part of a password. It ends one only where the text around it plainly goes on.
_END = r"""[,;&"'\\)}\]]++(?:\s|$|[\w.-]{1,40}+\\*["']?[:=](?![=\s]|$))|\\*["'][,:}\]]|\\+[nrt]"""
_BARE = rf"""(?P<v4>(?![{{\[(]|[\w.]{{1,60}}[(\[]["']|[|>][-+]?(?:\s|$))(?:(?!{_END})\S)++)"""
_VALUE = rf"(?:{_QUOTED}|{_BARE})"
_ARGUMENT = rf"(?:(?<=\x1f)(?P<v5>[^\x1f]+)|(?<=\x1f-p)(?P<v6>[^\x1f]+)|{_VALUE})"
_NEXT = r"""(?:\\*["'],? ?|\s+)"""
"""From one argument to the next: in a shell, or in a list as Python, JSON or Redis prints it."""
_FLAG = r"""(?=[\s"'\\])(?:(?! [|;&]|; )[^\n]){0,400}?(?<=[\s"'])"""
_LINE_START = r"^[\s-]*"
_MYSQL = r"(?<!lib/)\b(?:mysql(?:admin|dump|sh|check|pump|import|show|slap|binlog)?|mariadb(?:-\w+)?|\w+backup)"
_UNTIL_QUOTE = r"""(?:(?!\\*["'](?:\W|$))\S)+"""
_LOGIN = rf"""(?:(?<=\x1f)[^\s:]*:(?P<v7>[^\x1f]+)|\\*["']?[^\s:"']*:(?P<v8>{_UNTIL_QUOTE}))"""


class _Shape(NamedTuple):
    cues: list[re.Pattern[str]]
    """What a line must hold, in lower case, for `find` to stand a chance. Each begins with plain characters and is
    searched for alone, which is twenty times as quick as one pattern of alternatives."""
    find: Callable[[str], Iterator[Found]]


def _shape(cues: str, find: Callable[[str], Iterator[Found]]) -> _Shape:
    return _Shape([re.compile(cue) for cue in cues.split("|")], find)


def _compiled(*shapes: tuple[str, str]) -> list[_Shape]:
    return [_shape(cues, functools.partial(_passwords, re.compile(pattern))) for cues, pattern in shapes]


def _passwords(pattern: re.Pattern[str], line: str, position: int = 0) -> Iterator[Found]:
    for found in pattern.finditer(line, position):
        start, end = _value_of(found)
        if is_secret(Role.PASSWORD, line[start:end]):
            yield Found(start, end, Role.PASSWORD)


_COMMANDS = _compiled(
    (r"-p(?<=[\s\"']-p)", rf"{_MYSQL}{_FLAG}-p(?![\s-]|\\*[\"'](?:[,\]]|$)){_ARGUMENT}"),
    (r"-a(?<=[\s\"']-a)", rf"\b(?:redis|valkey|keydb)-(?:cli|benchmark){_FLAG}-a{_NEXT}{_ARGUMENT}"),
    (
        r"-p(?<=[\s\"']-p)",
        rf"\b(?:(?:mongo(?:sh|dump|restore|export|import|stat)?|sshpass|cqlsh|cypher-shell|rabbitmqadmin|login)"
        rf"{_FLAG}-p|(?:sqlcmd|bcp){_FLAG}-P){_NEXT}(?!-){_ARGUMENT}",
    ),
    (r"ldap", rf"\bldap[a-z]+{_FLAG}-w{_NEXT}{_ARGUMENT}"),
    (r"curl|etcdctl", rf"\b(?:curl|etcdctl){_FLAG}(?:-[A-Za-z]*[uU]|--(?:proxy-)?user)(?:=|{_NEXT})?{_LOGIN}"),
    (r"mysqladmin|mariadb-admin", rf"admin{_FLAG}password{_NEXT}(?!-){_ARGUMENT}"),
    (
        r"rabbitmqctl|auth-pass",
        rf"(?:rabbitmqctl{_FLAG}(?:add_user|change_password)|(?i:sentinel\s+auth-pass)){_NEXT}\S+{_NEXT}{_ARGUMENT}",
    ),
    (
        r"requirepass|masterauth",
        rf"(?i:requirepass|masterauth){_NEXT}(?![-=:]|(?:is|was|not|and|or|to|in|must) ){_ARGUMENT}",
    ),
    (
        r"auth(?=[\s\"])",
        rf"""(?:(?:redis|valkey)-cli{_FLAG}(?i:auth)|"(?i:auth)(?=" "))"""
        rf"(?:{_NEXT}\S+(?=\s\S+\x1f?$))?{_NEXT}{_ARGUMENT}",
    ),
)
_STATEMENTS = _compiled(
    ("@", r"://[^\s:/@]*:(?P<v1>[^\s/\"']+)@(?!sha256:)|://(?P<v2>[\w-]{20,})@(?!sha256:)"),
    ("@tcp|@unix", r"(?<![^\s\"'=])\w+:(?P<v1>[^\s\"']{1,256})@(?:tcp|unix)\("),
    (
        r"identified |password[ (]|secret '",
        rf"(?i)(?:identified (?:(?:with|via) \S+ )?(?:by|as|using)(?: password)?|' replace|"
        rf"set password(?: for \S+)? ?=|password(?=[ (])|\bsecret(?= '))(?: *password)? *\(? *{_QUOTED}",
    ),
    ("password ", rf"(?:{_LINE_START}|\blogin \S+ )password +(?P<v1>[^\s=:\"']\S*)$"),
    (r"auth\(|password\(", rf"""(?:\.auth|changeUserPassword)\(\S+, *{_QUOTED}"""),
    ("bearer |basic ", r"(?i:bearer|authorization\W{1,9}basic) +(?P<v1>[\w.~+/=-]{8,})"),
    ("basic ", r"\bBasic (?=[a-z]*[A-Z0-9][a-z]*[A-Z0-9])(?P<v1>[A-Za-z0-9+/]{8,}={0,2})"),
    ('" "', rf'{_LINE_START}"[^"\s]+" "(?P<v1>(?:[^"]|"")+)"(?: "")?\s*$'),  # pgbouncer's userlist
    (r":\*:|:5432:|:6432:", rf"{_LINE_START}[\w.*-]+:(?:\d+|\*):[\w*-]+:[\w*-]+:(?P<v1>\S+)$"),  # .pgpass
    (r"scram-sha-256\$|md5", r"(?P<v1>SCRAM-SHA-256\$\d+:[\w+/=$:]+|\bmd5[0-9a-f]{32}\b)"),
    ("eyj", r"\b(?P<v1>eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"),
    (r"hooks\.slack", r"hooks\.slack\.com/\w+/(?P<v1>[\w/-]+)"),
    ("ls0tls1crudjti", r"(?P<v1>LS0tLS1CRUdJTi\w{0,20}(?:UFJJVkFURSBLRV|BSSVZBVEUgS0VZ|QUklWQVRFIEtFW)[\w+/=]*)"),
)
_ACL = re.compile(rf"(?i:\bacl\W{{1,6}}setuser|(?:{_LINE_START}|--)user\s+\S+\s+o(?:n|ff))\b")
_ACL_PASSWORD = re.compile(rf"""(?<=[\s"'])(?:[<>]|\\+u003e|#(?=\w{{64}}))(?![&/])(?P<v1>{_UNTIL_QUOTE})""")

_NAME = r"(?P<name>[\w.-]{1,100}+)"
_TELLING = ("pass", "pw", "secret", "token", "cred", "key", "auth", "salt", "cookie", "sig", "licen", "pin")
_IN_NAMES = f"{string.ascii_letters}{string.digits}_.-"
_ASSIGNMENT_CUES = [re.compile(rf"""{word}[\w.-]{{0,60}}+\\*["'\]]{{0,2}}[ \t]*[:=]""") for word in _TELLING]
_ASSIGNMENT = re.compile(rf"""{_NAME}\\*["']?\]?[ \t]*(?P<sign>:=|=>|:(?!:)|=(?!=))[ \t]*""")
_OPTION = re.compile(rf"(?<![\w-])-(?=-|\w+-\w){_NAME}{_NEXT}(?![-<>|&;]){_ARGUMENT}")
_ELEMENT = re.compile(rf"<(?:\w+:)?{_NAME}(?: [^<>]*)?>(?P<v1>[^<]+)</")
_NAME_THEN_VALUE = re.compile(rf"""ame\\*["']?: ?\\*["']?{_NAME}\\*["']?,?\s*\\*["']?[Vv]alue\\*["']?: ?{_VALUE}""")
_BLOCK = re.compile(rf"^(?P<indent>[ -]*){_NAME}: [|>][-+]?\n(?P<v1>(?:(?P=indent) +.*\n?)*)", re.M)
_VALUE_HERE = re.compile(_VALUE)
_REST_OF_LINE = re.compile(r"(?:(?! +#| +[\w.-]+[:=])[^\r\n])*[^\s,;]")
_SCHEME = re.compile(r"\[?(?i:basic|bearer|token|apikey|digest|negotiate) +")
_COOKIES = re.compile(r"""(?:[\w.-]+=[^\s;"'\\]*(?:; )?)+""")
_PROSE = re.compile(r"[A-Za-z][a-z]*:? [\w\"]|[a-z]+=[^=\s]")
_SHORT = 100
"""Up to this length, one search for any cue is quicker than a search for each."""


def in_text(text: str) -> Iterator[Found]:
    lowered = _lowered(text)
    if len(text) > _SHORT or _ANY_CUE.search(lowered):
        yield from _by_shapes(_SHAPES, text, lowered)
        yield from _assigned(text, lowered)
    if "value" in lowered:
        yield from _named(_NAME_THEN_VALUE, text)
    if ": |" in text or ": >" in text:
        for start, end, role in _named(_BLOCK, text):
            lines = re.finditer(r"\S.*", text[start:end])
            yield from (Found(start + line.start(), start + line.end(), role) for line in lines)


def unfinished(text: str) -> str:
    """The line of this text, if any, that names a value which the next text may bring."""
    last = text[text.rfind("\n") + 1 :]
    if "name" in last and re.search(r"""name["']?: ?\S+$""", last):
        return f"{last}\n"
    if ": |" in text or ": >" in text:
        for block in _BLOCK.finditer(f"{text}\n"):
            if block.end() > len(text):
                return f"{text[block.start() : block.start('v1') - 1]}\n"
    return ""


def in_command(line: str) -> Iterator[Found]:
    """What only the program's name, or an earlier argument, shows to be a password."""
    return _by_shapes(_COMMANDS, line, _lowered(line))


def _lowered(text: str) -> str:
    """Of the same length: that one letter would become two."""
    return text.replace("\u0130", "i").lower()


def _by_shapes(shapes: list[_Shape], text: str, lowered: str) -> Iterator[Found]:
    for cues, find in shapes:
        lines = {}
        for cue in cues:
            end = 0
            while hit := cue.search(lowered, end):
                end = lowered.find("\n", hit.start()) + 1 or len(text) + 1
                lines[lowered.rfind("\n", 0, hit.start()) + 1] = end - 1
        for offset, end in lines.items():
            yield from (Found(offset + start, offset + stop, role) for start, stop, role in find(text[offset:end]))


def _in_acl(line: str) -> Iterator[Found]:
    if rule := _ACL.search(line):
        yield from _passwords(_ACL_PASSWORD, line, rule.end())


def _named(pattern: re.Pattern[str], text: str) -> Iterator[Found]:
    for found in pattern.finditer(text):
        start, end = _value_of(found)
        if is_secret(role := role_of(found["name"]), text[start:end]):
            yield Found(start, end, role)


def _assigned(text: str, lowered: str) -> Iterator[Found]:
    position = 0
    for hit in sorted(hit.start() for cue in _ASSIGNMENT_CUES for hit in cue.finditer(lowered)):
        before = text[max(hit - 60, 0) : hit]
        begin = hit - len(before) + len(before.rstrip(_IN_NAMES))
        if hit >= position and (found := _ASSIGNMENT.match(text, begin)) and (secret := _secret_after(found)):
            position = secret.end
            yield secret


def _secret_after(found: re.Match[str]) -> Found | None:
    text, name, begin = found.string, found["name"], found.start()
    role = role_of(name)
    if text.endswith(("?", "&"), 0, begin) and (role in HIDING or name == "key"):
        role = Role.SECRET  # a signed URL
    if role not in HIDING or text.endswith("--- ", 0, begin):  # go test's "--- PASS: TestName"
        return None
    scheme = _SCHEME.match(text, found.end()) if name.lower().endswith("authorization") else None
    if not (value := _VALUE_HERE.match(text, (scheme or found).end())):
        return None
    start, end = _value_of(value)
    if value["v4"] and name.lower().endswith("cookie"):
        end = cookies.end() if (cookies := _COOKIES.match(text, start)) else end
    elif value["v4"] and not scheme and (found["sign"] == ":" or found[0].endswith(" ")):
        is_setting = role is Role.PASSWORD and not text[text.rfind("\n", 0, begin) + 1 : begin].strip(" \t-")
        if is_setting and (rest := _REST_OF_LINE.match(text, start)) and not SOUNDS_BAD.search(rest[0]):
            end = max(end, rest.end())
        elif _PROSE.match(text, start) or SOUNDS_BAD.fullmatch(value["v4"]):
            return None  # "reading password: permission denied" is a sentence
    # Only the caller knows whether there is a Secret of that name.
    return (
        Found(start, end, role) if is_secret(Role.SECRET if role is Role.REFERENCE else role, text[start:end]) else None
    )


def _value_of(found: re.Match[str]) -> tuple[int, int]:
    groups = (name for name, text in found.groupdict().items() if name[0] == "v" and text is not None)
    return next(map(found.span, groups), (0, 0))


_COMMANDS.append(_shape(r"setuser|user\s+\S+\s+o[nf]", _in_acl))
_SHAPES = [
    *_COMMANDS,
    *_STATEMENTS,
    _shape(r"--\w|-pass|-token|-key|-secret", functools.partial(_named, _OPTION)),
    _shape("</", functools.partial(_named, _ELEMENT)),
]
_ANY_CUE = re.compile("|".join([*_TELLING, *(cue.pattern for shape in _SHAPES for cue in shape.cues)]))
