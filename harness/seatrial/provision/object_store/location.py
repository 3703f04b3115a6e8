"""Where a bucket is, or will be. A profile is checked with this, before there is a cluster."""

import hashlib
import secrets

from seatrial.model.connection import SecretKey

PORT = 8333
BUCKET = "backups"
KEY_ID, SECRET_KEY = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"


class Location:
    """All that a resource needs to name a bucket."""

    def __init__(self, server: str, namespace: str) -> None:
        self.name, self.region = BUCKET, "us-east-1"
        self.folder = "nightly backups"
        """To store under, if the operator takes a path. It has a space, as people's folders do."""
        self.endpoint = f"http://{server}.{namespace}.svc:{PORT}"
        self.key_id = SecretKey(server, KEY_ID)
        self.secret_key = SecretKey(server, SECRET_KEY)


def server_name(database: str = "") -> str:
    """Of its pod, its Service and its Secret. A database's is the same in each namespace, as searches compare those."""
    return f"seatrial-s3-{hashlib.sha256(database.encode()).hexdigest()[:6] if database else secrets.token_hex(3)}"
