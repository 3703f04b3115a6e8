"""How clients reach a database."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

Protocol = Literal["postgres", "mysql", "redis", "etcd"]


class SecretKey(NamedTuple):
    """A value that the writer's pod reads from a Secret in the test's namespace."""

    secret: str
    key: str


@dataclass(frozen=True, kw_only=True)
class Connection:
    protocol: Protocol | Path
    """A built-in protocol, or a self-contained Python file with `write(target, id)` and `read_all(target)`."""
    service: str
    port: int
    user: str | SecretKey = ""
    password: str | SecretKey = ""
    database: str = ""
    image: str = ""
    """For the writer's pod, if the client file needs more than the standard library. It must have python3."""
    labels: Mapping[str, str] = field(default_factory=dict, hash=False)
    """For the writer's pod, such as those that a NetworkPolicy lets in."""
