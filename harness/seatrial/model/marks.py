"""The labels and names that mark seatrial's own objects in a cluster."""

import re

RUN_LABEL = "seatrial.dev/run"
HELPER_LABEL = "seatrial.dev/helper"
SYSTEM_NAMESPACE = "seatrial-system"
TEST_NAMESPACE = re.compile(r"seatrial-[0-9a-f]{8}(?:-own)?\b")
