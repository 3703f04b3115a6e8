"""A recorder and a waiter on one mirror, for as long as a test, an install or a healing lasts."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from seatrial.diagnose.findings import Rule
from seatrial.kube.client import Kube
from seatrial.kube.mirror import Mirror
from seatrial.model.objects import Kind
from seatrial.model.settings import Settings
from seatrial.model.steps import Steps
from seatrial.providers.base import Provider
from seatrial.record.recorder import Recorder
from seatrial.record.redaction import Redactor
from seatrial.site import Site
from seatrial.wait.evidence import Investigator
from seatrial.wait.waiter import Waiter


@dataclass(frozen=True)
class Observatory:
    provider: Provider
    kube: Kube
    python_image: str
    settings: Settings
    reports: Path
    steps: Steps

    @contextlib.contextmanager
    def observe(
        self,
        title: str,
        namespace: str,
        watched: Mapping[str, Iterable[Kind]],
        *,
        operator_namespace: str = "",
        rules: Sequence[Rule] = (),
    ) -> Iterator[Site]:
        mirror = Mirror(self.kube)
        recorder = Recorder(
            mirror,
            new_folder(self.reports, title),
            title=title,
            namespace=namespace,
            operator_namespace=operator_namespace,
            redactor=Redactor(),
        )
        try:
            recorder.watch(watched)
            investigator = Investigator(recorder, rules, self.provider.evidence)
            scale, early_stop = self.settings.timeout_scale, not self.settings.no_early_stop
            steps = self.steps.including(recorder, recorder.redactor.text)
            waiter = Waiter(mirror, investigator, steps, scale=scale, early_stop=early_stop)
            yield Site(self.provider, self.kube, waiter, self.python_image)
        finally:
            mirror.close()
            recorder.close()


def new_folder(reports: Path, title: str) -> Path:
    """Named after the test. A rerun gets a number, so the failed attempt's evidence stays."""
    name = re.sub(r"[^\w.-]+", "-", title.rpartition(".py::")[2].replace("::", ".")).strip("-.")[:150]
    folder, attempts = reports / name, itertools.count(2)
    while True:
        with contextlib.suppress(FileExistsError):
            folder.mkdir(parents=True)
            return folder
        folder = reports / f"{name}.{next(attempts)}"
