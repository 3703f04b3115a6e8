"""How clients reach a database."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

Protocol = Literal["postgres", "mysql", "redis", "etcd"]


class SecretKey(NamedTuple):
    """A key of a Secret in the test's namespace. The client's pod reads its value.

    Example::

        Connection(protocol="mysql", service=name, port=3306, user="root", password=SecretKey(name, "password"))
    """

    secret: str
    key: str


@dataclass(frozen=True, kw_only=True)
class Connection:
    """How clients reach a database from a pod in the test's namespace. A profile's `connection` returns one.

    The user must be able to create a table.

    Example::

        def connection(self, name):
            password = SecretKey(f"{name}-app", "password")
            return Connection(protocol="postgres", service=f"{name}-rw", port=5432, user="app", password=password)

    Raises:
        UsageError: at collection, if the protocol is unknown or the client file does not exist.
    """

    protocol: Protocol | Path
    """A built-in protocol, or a self-contained Python file with `write(target, id)` and `read_all(target)`."""
    service: str
    port: int
    user: str | SecretKey = ""
    password: str | SecretKey = ""
    database: str = ""
    image: str = ""
    """The image of the client's pod, if the client file needs more than the standard library. It must have python3."""
    labels: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Labels for the client's pod, such as those that a NetworkPolicy lets in."""
