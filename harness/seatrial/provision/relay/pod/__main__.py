"""Starts the relay, with the settings that its pod has."""

import asyncio
import os
import signal
import sys
from pathlib import Path

from seatrial.provision.relay.pod.server import serve

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # SystemExit could land in a finalizer, which drops it
    server = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
    asyncio.run(serve(Path(sys.argv[1]), (sys.argv[2], int(sys.argv[3])), server))
