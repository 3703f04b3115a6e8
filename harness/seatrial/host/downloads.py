"""Fetch a URL, or say plainly why not."""

import re

import requests

from seatrial.model.errors import InfrastructureError, UsageError

NETWORK_TROUBLE = re.compile(r"dial (tcp|udp)|no such host|unreachable|timed? ?out|deadline|connection refused", re.I)
"""How Docker and Helm say that a server did not answer."""


def download(url: str, advice: str) -> bytes:
    try:
        response = requests.get(url, timeout=(10, 120))
    except requests.RequestException as error:
        raise InfrastructureError(f"No network: cannot reach {url} ({root_cause(error)}). {advice}") from None
    if not response.ok:
        kind = UsageError if response.status_code == 404 else InfrastructureError
        raise kind(f"{url} answered {response.status_code} {response.reason}. {advice}")
    return response.content


def root_cause(error: BaseException) -> str:
    """The innermost of the errors that HTTP libraries wrap around each other."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(getattr(error, "strerror", None) or error) or type(error).__name__
