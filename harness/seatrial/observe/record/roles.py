"""What the name of a field, a variable or a flag says about its value."""

import enum
import functools
import re


class Role(enum.Enum):
    PASSWORD = enum.auto()
    """Secret, whatever its text."""
    SECRET = enum.auto()
    """A token or a key. Secret, unless it is a small number or the name of an object."""
    REFERENCE = enum.auto()
    """Such as `tlsSecret`, which usually names a Secret."""
    DOUBTFUL = enum.auto()
    """Such as `lockKey`. Secret unless it reads as words."""
    IDENTITY = enum.auto()
    """Who connects, and where to."""
    SETTING = enum.auto()
    """Says something about a value, as `passwordFile` does."""
    VARIABLE = enum.auto()
    """The name says nothing, but this is how programs are given secrets. Secret if it looks generated."""
    UNKNOWN = enum.auto()


HIDING = (Role.PASSWORD, Role.SECRET, Role.REFERENCE, Role.DOUBTFUL)


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(f"(?:{'|'.join(words.split())})s?")


_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ENCODING = _any_of("value plain text plaintext cleartext literal inline raw string data b base hex sha hash txt pem")
_PASSWORD = _any_of(r"\w*pass(?:word|wd|phrase) requirepass masterauth (?:root|db|admin|user|pg|store|key|ssh)pass")
_WHOSE = _any_of("root admin superuser user standby replication monitor app old new current confirm")
_SECRET = _any_of(
    r"pass pw pwd \w*token (?:api|access|secret|private|account)key auth authorization pin cookie userlist"
)
_DOUBTFUL = _any_of("salt pepper sig signature licen[sc]e seed hmac psk otp")
_SECRET_KEY = _any_of(
    "api access private secret licen[sc]e encryption storage account master signing shared auth tls ssl ssh client "
    "server app admin root session cipher crypto aes hmac jwt gossip unseal subscription"
)
_PLAIN_KEY = _any_of("topology label annotation taint selector public pub primary foreign sort partition shard map")
_OWN_SECRET = _any_of("client jwt shared api session signing hmac cookie oauth consumer")
_IDENTITY = _any_of(
    "(?:pg|db)?(?:user|username|host|hostname|port|database) login db dbname databasename namespace endpoint address "
    "addr region bucket sslmode"
)
_SETTING = _any_of(
    "file filename path dir directory name ref reference selector from env encryption method mechanism type kind mode "
    "plugin policy length size count authentication command enabled required optional timeout ttl second interval "
    "version revision commit image tag digest checksum id uid uuid level format provider source audience class status "
    "reason message error description config conf cnf ini sh sql yaml yml json crt cert url uri"
)
_NO_VALUE = re.compile(
    r"(?i:true|false|yes|no|on|off|null|none|nil|<nil>|<none>)|\*+|\$[({]?\w+[)}]?|\$?\{\{.*\}\}|\$\(.*\)|"
    r"\[redacted\]|\[\]|\{\}|(?:/[a-z.][a-z0-9_.-]*){2,}/?|"
)
_READABLE = re.compile(r"[\w./:@+-]*|.*\s.*", re.S)
_ADDRESS = re.compile(r"^\.{0,2}/[a-z]+/|[\s,]|:[/\d]|\.svc\b|sha256:|/.*:")
_OBJECT_NAME = re.compile(r"[a-z0-9][a-z0-9./-]*")
_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_DIGIT_BESIDE_LETTER = re.compile(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)")
_HUMP = re.compile(r"[a-z][A-Z]")


@functools.lru_cache(maxsize=4096)
def role_of(name: str) -> Role:
    """Judged by its words, so that `rootPassword`, `ROOT_PASSWORD` and `--root-password` are one name."""
    words = [word.lower() for word in _WORDS.findall(name.rpartition("/")[2])]
    while words[1:] and _ENCODING.fullmatch(words[-1]):
        words.pop()
    if not words:
        return Role.UNKNOWN
    before, last = ["", *words][-2:]
    for index, word in enumerate(words):
        if _PASSWORD.fullmatch(word):
            return _role_after_password(words[index + 1 :], name)
    if _SECRET.fullmatch(last) or words[-3:] == ["access", "key", "id"]:
        return Role.SECRET
    if last in ("key", "keys"):
        if not before or _PLAIN_KEY.fullmatch(before):
            return Role.SETTING
        return Role.SECRET if name.isupper() or _SECRET_KEY.fullmatch(before) else Role.DOUBTFUL
    if last.endswith(("secret", "secrets", "credential", "credentials", "creds")):
        is_own = name.isupper() or "_" in name or _OWN_SECRET.fullmatch(before)
        return Role.SECRET if is_own else Role.REFERENCE
    if _IDENTITY.fullmatch(last) or (last == "name" and _IDENTITY.fullmatch(before)):
        return Role.IDENTITY
    if _SETTING.fullmatch(last):
        return Role.SETTING
    is_doubtful = _DOUBTFUL.fullmatch(last) or not {"secret", "token", "key", "pass", "pwd"}.isdisjoint(words)
    return Role.DOUBTFUL if is_doubtful else Role.UNKNOWN


def role_within(parent: str, parents_role: Role, name: str) -> Role:
    """That of a field such as `passwords.root` or `apiKey.value`."""
    own = role_of(name)
    if parents_role not in HIDING:
        return own
    if _ENCODING.fullmatch(name.lower()):
        return parents_role
    if parents_role is Role.PASSWORD and own in (Role.UNKNOWN, Role.IDENTITY):
        return own if name in ("namespace", "user", "username") and not parent.endswith("s") else parents_role
    if own is not Role.UNKNOWN:
        return own
    if parent.lower().endswith(("auth", "authorization")):  # a section of settings
        return Role.DOUBTFUL
    return Role.SECRET if parent.lower().endswith("credentials") else parents_role


def variable_role(name: str) -> Role:
    return Role.VARIABLE if (role := role_of(name)) is Role.UNKNOWN else role


def is_secret(role: Role, value: str) -> bool:
    if role in (Role.IDENTITY, Role.SETTING, Role.UNKNOWN) or _NO_VALUE.fullmatch(value):
        return False
    match role:
        case Role.SECRET:
            return not (value.isdigit() and len(value) <= 5)
        case Role.REFERENCE:
            return not _OBJECT_NAME.fullmatch(value) or (value.isalnum() and looks_generated(value))
        case Role.DOUBTFUL:
            return not _READABLE.fullmatch(value) or is_secret(Role.VARIABLE, value)
        case Role.VARIABLE:
            return not _ADDRESS.search(value) and looks_generated(value)
    return True


def looks_generated(value: str) -> bool:
    """Words, numbers and versions change between digits, capitals and small letters far less often."""
    for run in _RUN.findall(value):
        changes, humps = len(_DIGIT_BESIDE_LETTER.findall(run)), len(_HUMP.findall(run))
        if changes >= (2 if len(run) >= 16 else 3) or (changes + humps >= max(3, len(run) / 6)):
            return True
    return False


def _role_after_password(rest: list[str], name: str) -> Role:
    """PGPASSWORD_SUPERUSER says whose password it is; PASSWORD_FILE says something about one."""
    if any(_SETTING.fullmatch(word) or word in ("key", "secret", "auth") for word in rest):
        return Role.REFERENCE if rest[-1] == "secret" else Role.SETTING
    return Role.PASSWORD if name.isupper() or all(map(_WHOSE.fullmatch, rest)) else Role.DOUBTFUL
