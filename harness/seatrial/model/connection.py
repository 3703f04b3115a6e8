"""How clients reach a database."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from seatrial.model.constraints import Labels, Must, OptionalImage, ServiceName

Protocol = Literal["postgres", "mysql", "redis", "etcd", "mongodb"]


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
        UsageError: at collection, if a field has the wrong type, or the client file has a mistake.
    """

    protocol: Protocol | Path
    """A built-in protocol, or a self-contained Python file with `write(target, id)` and `read_all(target)`."""
    service: ServiceName
    port: Annotated[int, Must("a port, from 1 to 65535", lambda port: 0 < port < 2**16)]
    user: str | SecretKey = ""
    password: str | SecretKey = ""
    database: str = ""
    image: OptionalImage = ""
    """The image of the client's pod, if the client file needs more than the standard library. It must have python3."""
    labels: Labels = field(default_factory=dict, hash=False)
    """Labels for the client's pod, such as those that a NetworkPolicy lets in."""
