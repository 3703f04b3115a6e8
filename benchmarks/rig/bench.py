"""What the benchmarks of one run share. Each part is made when the first of them needs it."""

import contextlib
import functools
import tempfile
from pathlib import Path

from benchmarks.rig.own_cluster import OwnCluster
from tests.support.api_server import ApiServer


class Bench(contextlib.ExitStack):
    def __init__(self, scratch: Path, *, scales: tuple[int, ...]) -> None:
        super().__init__()
        self.scales = scales
        self._scratch = scratch

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def api_server(self) -> "contextlib.closing[ApiServer]":
        """A new one each time, so that no benchmark pays for the objects of another."""
        return contextlib.closing(ApiServer(self.folder()))

    @functools.cached_property
    def cluster(self) -> OwnCluster:
        return OwnCluster(self.folder(), self)
