"""The client pod's program. It never talks to the API server.

Without arguments it writes and reads. With `serve` it answers the harness's questions, and with others one question.
"""

import json
import sys

from seatrial.workload.pod.questions import answer, serve
from seatrial.workload.pod.writer import follow_orders

if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        serve()
    elif sys.argv[1:]:
        print("\n" + json.dumps(answer(*sys.argv[1:]), default=str))
    else:
        follow_orders()
