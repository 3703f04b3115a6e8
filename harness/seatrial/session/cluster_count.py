"""How many clusters a run makes, and which of them a worker uses."""

from typing import NamedTuple

from seatrial.model.errors import UsageError
from seatrial.model.settings import Settings
from seatrial.model.steps import Steps
from seatrial.model.wording import counted
from seatrial.provision.providers.base import Provider
from seatrial.provision.providers.engines import open_engine

_FLAG = "--seatrial-cluster-count"
_GIB = 2**30
_LEAST_GIB, _AMPLE_GIB, _AMPLE_CORES = 3.5, 6, 2


class Worker(NamedTuple):
    number: int
    of: int


ONLY_WORKER = Worker(0, 1)


def cluster_number(settings: Settings, worker: Worker, provider: type[Provider], steps: Steps) -> int:
    count = asked_count(settings, worker.of, provider)
    if count != 1 and provider.is_local:
        engine = open_engine(None, steps).info
        count = fitting_count(count, worker.of, cores=engine["NCPU"], memory=engine["MemTotal"])
    return worker.number % (count or 1)


def asked_count(settings: Settings, workers: int, provider: type[Provider]) -> int | None:
    """None for `auto`. Needs no engine, so that a mistake shows at once."""
    asked = settings.cluster_count
    if asked != "auto" and not (asked.isdecimal() and int(asked) > 0):
        raise UsageError(f"{_FLAG} takes a number above 0, or auto, not {asked!r}.")
    if asked == "auto":
        return None if provider.is_local and workers > 1 else 1
    if int(asked) > 1 and not provider.owns_cluster:
        raise UsageError(f"{_FLAG}={asked}: an existing cluster is one cluster. Leave the option out.")
    if int(asked) > workers:
        raise UsageError(f"{_FLAG}={asked} needs a worker for each cluster. Pass -n {asked} too.")
    return int(asked)


def fitting_count(asked: int | None, workers: int, *, cores: int, memory: int) -> int:
    """For clusters that share one engine's cores and bytes of memory."""
    gib = memory / _GIB
    if asked is None:
        return max(min(workers, cores // _AMPLE_CORES, int(gib // _AMPLE_GIB)), 1)
    if asked > (most := max(min(cores, int(gib // _LEAST_GIB)), 1)):
        raise UsageError(
            f"{_FLAG}={asked}: each cluster needs a core and {_LEAST_GIB} GiB, and Docker has "
            f"{counted(cores, 'core')} and {gib:.1f} GiB. Ask for at most {most}, or give Docker more."
        )
    return asked
