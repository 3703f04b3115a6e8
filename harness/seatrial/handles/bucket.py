"""What `cluster.bucket()` gives a test."""

import contextlib
from collections.abc import Iterator

from seatrial.handles.scope import Scope
from seatrial.model.connection import SecretKey
from seatrial.provision.object_store import server


class Bucket:
    """An empty bucket on an S3 server of its own. Clients must put its name in the path, and not in the host."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        image = scope.images.object_store()
        scope.images.deliver()
        self._server = server.start_server(scope.access, scope.namespace, image)
        self.name, self.region = server.BUCKET, "us-east-1"
        self.endpoint = f"http://{self._server}.{scope.namespace}.svc:{server.PORT}"
        self.key_id = SecretKey(self._server, server.KEY_ID)
        self.secret_key = SecretKey(self._server, server.SECRET_KEY)

    def is_empty(self) -> bool:
        """Whether nothing has been stored in it."""
        return server.is_empty(self._scope.access, self._scope.namespace, self._server)

    @contextlib.contextmanager
    def stalled(self) -> Iterator[None]:
        """The server answers no request until the block ends, so no backup can finish within it."""
        access, namespace = self._scope.access, self._scope.namespace
        with access.steps.step("Stall the object store"):
            server.signal_server(access, namespace, self._server, "STOP")
        try:
            yield
        finally:
            with access.steps.step("Let the object store go on"):
                server.signal_server(access, namespace, self._server, "CONT")
