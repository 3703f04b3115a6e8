"""Google's clients for one project, with their errors put into plain words."""

import contextlib
import functools
import re
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import google.auth.exceptions
import requests
import tenacity
from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials
from google.cloud import compute_v1, container_v1, resourcemanager_v3

from seatrial.host.downloads import root_cause
from seatrial.model.errors import InfrastructureError
from seatrial.model.steps import Steps
from seatrial.provision.providers.gke.token import SIGN_IN, default_credentials

TIMEOUT = 60.0
"""Compute's clients would wait ten minutes for one answer, and in older releases for ever."""
LONGEST_OPERATION = 50 * 60
"""A stockout can take 35 minutes to show."""
POLL_SECONDS = 5.0

_BUSY = re.compile(
    r"incompatible operation|is currently (creating|upgrading|deleting|repairing)|try again once it is done"
)
_STOCKOUT = re.compile(r"STOCKOUT|RESOURCE_POOL_EXHAUSTED|does not have enough resources available")
_PASSING = (exceptions.ServerError, exceptions.TooManyRequests, exceptions.RetryError, requests.RequestException)

Result = TypeVar("Result")


class CloudError(InfrastructureError):
    cause = "infrastructure.cloud"


class Missing(CloudError):
    """No such resource."""


class Busy(CloudError):
    """Another operation holds the cluster."""


class Stockout(CloudError):
    """The zone has no machines to give."""


class Unanswered(CloudError):
    """The request may or may not have been carried out."""


class Cloud:
    def __init__(self, project: str, endpoint: str, steps: Steps) -> None:
        self.project, self.steps, self.endpoint = project, steps, endpoint

    @functools.cached_property
    def clusters(self) -> Any:
        return self._client(container_v1.ClusterManagerClient)

    @functools.cached_property
    def disks(self) -> Any:
        return self._client(compute_v1.DisksClient)

    @functools.cached_property
    def region_disks(self) -> Any:
        return self._client(compute_v1.RegionDisksClient)

    @functools.cached_property
    def instances(self) -> Any:
        return self._client(compute_v1.InstancesClient)

    @functools.cached_property
    def machine_types(self) -> Any:
        return self._client(compute_v1.MachineTypesClient)

    @functools.cached_property
    def regions(self) -> Any:
        return self._client(compute_v1.RegionsClient)

    @functools.cached_property
    def zone_operations(self) -> Any:
        return self._client(compute_v1.ZoneOperationsClient)

    @functools.cached_property
    def region_operations(self) -> Any:
        return self._client(compute_v1.RegionOperationsClient)

    @functools.cached_property
    def projects(self) -> Any:
        return self._client(resourcemanager_v3.ProjectsClient)

    def location(self, zone: str) -> str:
        return f"projects/{self.project}/locations/{zone}"

    def once(self, doing: str, request: Callable[[], Result]) -> Result:
        with self._in_plain_words(doing):
            return request()

    def call(self, doing: str, request: Callable[[], Result]) -> Result:
        """Send a request that is safe to repeat. Google's clients do not retry after a lost connection, 500 or 429."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Unanswered),
            wait=tenacity.wait_exponential(multiplier=POLL_SECONDS / 5, max=POLL_SECONDS * 3),
            stop=tenacity.stop_after_attempt(8),
            reraise=True,
        )
        return retrying(lambda: self.once(doing, request))

    def when_free(self, doing: str, request: Callable[[], Result]) -> Result:
        """Wait out another operation on the cluster, such as its own unfinished creation."""
        deadline, told = time.monotonic() + LONGEST_OPERATION, False
        while True:
            try:
                return request()
            except Busy:
                if time.monotonic() > deadline:
                    raise
                if not told:
                    self.steps.note(f"Waiting to {doing}: GKE is running another operation on it")
                told = True
                time.sleep(POLL_SECONDS)

    def finish(self, doing: str, zone: str, operation: Any) -> None:
        """Poll a GKE operation until it ends. A failed operation also has the status DONE."""
        name, deadline, shown = (
            f"{self.location(zone)}/operations/{operation.name}",
            time.monotonic() + LONGEST_OPERATION,
            "",
        )
        while operation.status != container_v1.Operation.Status.DONE:
            if time.monotonic() > deadline:
                raise CloudError(f"GKE did not {doing} in {LONGEST_OPERATION // 60} minutes ({name}).")
            time.sleep(POLL_SECONDS)
            operation = self.call(doing, lambda: self.clusters.get_operation(name=name, retry=None))
            if (progress := _progress_of(operation)) and progress != shown:
                self.steps.note(shown := progress)
        conditions = [*operation.cluster_conditions, *operation.nodepool_conditions]
        if operation.error.code or operation.error.message or operation.status_message:
            messages = [
                operation.error.message,
                operation.status_message,
                *(condition.message for condition in conditions),
            ]
            codes = [getattr(condition.code, "name", "") for condition in conditions if condition.code]
            raise self._explained(doing, " ".join(dict.fromkeys(filter(None, codes + messages))))

    def complete(self, doing: str, operation: Any) -> None:
        """Poll a Compute operation, from a `..._unary` call, to its end.

        The library's own poller has no timeout for a request, and ignores the chosen endpoint.
        """
        scope = "zone" if operation.zone else "region"
        client = self.zone_operations if operation.zone else self.region_operations
        place = getattr(operation, scope).rpartition("/")[2]
        request = {"project": self.project, scope: place, "operation": operation.name}
        deadline = time.monotonic() + 600
        while operation.status != compute_v1.Operation.Status.DONE:
            if time.monotonic() > deadline:
                raise CloudError(f"Google did not {doing} in 10 minutes.")
            time.sleep(POLL_SECONDS / 5)
            operation = self.call(doing, lambda: client.get(request, timeout=TIMEOUT))
        if operation.error.errors or operation.http_error_status_code:
            reasons = " ".join(f"{error.code}: {error.message}" for error in operation.error.errors)
            raise self._explained(doing, reasons or operation.http_error_message)

    def _client(self, client_class: Any) -> Any:
        # Use REST, because gRPC's threads are not safe in a process that starts subprocesses.
        options = {"api_endpoint": self.endpoint} if self.endpoint else None
        return client_class(credentials=self._credentials, transport="rest", client_options=options)

    @functools.cached_property
    def _credentials(self) -> Any:
        return AnonymousCredentials() if self.endpoint else default_credentials()  # type: ignore[no-untyped-call]

    @contextlib.contextmanager
    def _in_plain_words(self, doing: str) -> Iterator[None]:
        try:
            yield
        except google.auth.exceptions.TransportError as error:
            raise Unanswered(f"Cannot {doing}: Google's sign-in cannot be reached ({root_cause(error)}).") from None
        except (google.auth.exceptions.GoogleAuthError, exceptions.Unauthorized) as error:
            raise CloudError(f"Cannot {doing}: there are no valid Google credentials. {SIGN_IN} ({error})") from None
        except (exceptions.GoogleAPIError, requests.RequestException) as error:
            text = re.sub(r"^[A-Z]+ https?://\S+: ", "", getattr(error, "message", None) or root_cause(error))
            if isinstance(error, exceptions.NotFound):
                raise Missing(f"Cannot {doing}: {text}") from None
            if (isinstance(error, _PASSING) and not _STOCKOUT.search(text)) or "rate limit" in text.lower():
                raise Unanswered(f"Cannot {doing}: Google does not answer ({text}).") from None
            raise self._explained(doing, text, forbidden=isinstance(error, exceptions.Forbidden)) from None

    def _explained(self, doing: str, text: str, *, forbidden: bool = False) -> CloudError:
        if _BUSY.search(text):
            return Busy(f"Cannot {doing}: {text}")
        if _STOCKOUT.search(text):
            return Stockout(text)
        advice = ""
        if re.search(r"has not been used in project|is disabled|SERVICE_DISABLED", text):
            service = re.search(r"/apis/api/(\w+\.googleapis\.com)", text)
            advice = (
                "An API is off: run `gcloud services enable "
                f"{service[1] if service else '<that API>'} --project {self.project}`."
            )
        elif "billing" in text.lower():
            advice = f"Enable billing for the project {self.project}."
        elif "quota" in text.lower():
            advice = "A quota is too low: ask for more, or use fewer or smaller nodes."
        elif forbidden or "permission" in text.lower() or "access to service account" in text:
            advice = "A permission is lacking: docs/how-to/gke.md lists the roles."
        return CloudError(f"Cannot {doing}. {advice} Google says: {text}".replace("  ", " "))


def _progress_of(operation: Any) -> str:
    metrics = {metric.name: metric.int_value for metric in operation.progress.metrics}
    stages = [name.removeprefix("CLUSTER_").lower().replace("_", " ") for name in metrics if name.endswith("ING")]
    return str(operation.detail or (stages[-1] if stages else ""))
