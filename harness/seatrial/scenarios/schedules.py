"""Makes the schedules in some objects come due, since an example's would wait for midnight."""

import json
import math
import re
import time
from collections.abc import Sequence
from typing import Any

_CRON = re.compile(r'"[\d*/,-]+ [\d*/,-]+(?: [\w*/,?-]+){3}( [\w*/,?-]+)?"')
_NOTICE_SECONDS = 8


def due_soon(objects: Sequence[dict[str, Any]], now: float) -> tuple[Sequence[dict[str, Any]], float]:
    """Each is then due once in the hour, so that every run sees it fire once. Also returns when the last does."""
    times = [now]

    def soon(cron: re.Match[str]) -> str:
        has_seconds = bool(cron[1])
        step = 1 if has_seconds else 60
        times.append(math.ceil((now + _NOTICE_SECONDS) / step) * step)
        moment = time.gmtime(times[-1])
        return '"' + f"{moment.tm_sec} " * has_seconds + f'{moment.tm_min} * * * *"'

    return json.loads(_CRON.sub(soon, json.dumps(objects))), max(times)
