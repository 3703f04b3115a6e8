"""Finds the users and passwords in a namespace's Secrets. Objects can look right while a user is locked out."""

import base64
import re
import secrets
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from seatrial.model.objects import Obj, name_of
from seatrial.provision.helper_pods import helper_object

OWN_SECRET = "seatrial-login"
"""The Secret that a generated change names where the spec takes one with a login."""
_ADMINISTRATORS = {"postgres": "postgres", "redis": "default"}
_PASSWORD = re.compile(r"(.*?)[-_.]?pass(?:word)?", re.IGNORECASE)
_PLAIN = re.compile(r"[!-~]{1,128}")


class Login(NamedTuple):
    secret: str
    key: str
    user: str

    def __str__(self) -> str:
        return f"the user {self.user} with {self.key} of Secret/{self.secret}"


def administrator_of(protocol: object) -> str:
    return _ADMINISTRATORS.get(str(protocol), "root")


def own_secret(namespace: str, administrator: str) -> Obj:
    content = {"username": administrator, "password": secrets.token_urlsafe(18)}
    return helper_object("Secret", OWN_SECRET, namespace, "login", type="kubernetes.io/basic-auth", stringData=content)


def logins_in(objects: Iterable[Obj], administrator: str) -> dict[Login, str]:
    """Each with its password. These are guesses: only one that has logged in is ever required to."""
    return {login: password for secret in objects for login, password in _guesses(secret, administrator)}


def _guesses(secret: Obj, administrator: str) -> Iterator[tuple[Login, str]]:
    decoded = {
        key: base64.b64decode(value).decode(errors="replace") for key, value in (secret.get("data") or {}).items()
    }
    texts = {key: text for key, text in decoded.items() if _PLAIN.fullmatch(text)}
    prefixes = {key: found[1] for key in texts if (found := _PASSWORD.fullmatch(key)) and key != "pgpass"}
    for key, prefix in prefixes.items():
        named = [texts[k] for k in texts if re.fullmatch(rf"{re.escape(prefix)}[-_.]?user(name)?", k, re.IGNORECASE)]
        for user in dict.fromkeys(named or filter(None, [prefix.lower(), administrator])):
            yield Login(name_of(secret), key, user), texts[key]
    if not prefixes:  # some operators name each key after its user
        yield from ((Login(name_of(secret), key, key), text) for key, text in texts.items() if "." not in key)
