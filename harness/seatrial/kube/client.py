"""One-shot operations on any object, custom resources included.

pykube only sends the requests. Its object classes lack server-side apply, strict and strategic patches, paged lists
and deletion by UID. Its discovery is cached for ever, so it misses a CRD that is installed later in the same group.
"""

import copy
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import requests
import tenacity

from seatrial.host.downloads import root_cause
from seatrial.kube.credentials import authorization, load_configuration, pykube_client
from seatrial.model import kinds
from seatrial.model.errors import ApiError, Malformed, UsageError
from seatrial.model.objects import Kind, Obj, dig, format_labels, name_of, namespace_of, uid_of

_PAGE_SIZE = 500
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
# Only the message tells a malformed object from a server error or a failed validation: the status codes are the same.
# Each pattern leaves out the server's copy of the object, which may be a Secret.
_MALFORMED = re.compile(
    r"failed to create typed patch object \([^)]*\): (?:errors:\s*)?(.*)"
    r"|failed to convert new object .*? to proper version: (.*)"
    r'|.*? is invalid: patch: Invalid value: "(?:[^"\\]|\\.)*": (?:strict decoding error: )?(.*)'
    r"|map: .* (does not contain declared merge key: .*)"
    r"|.*? (\S+ in body must be of type \w+).*",
    re.S,
)
_GO_VALUE = re.compile(r"&(?:value\.valueUnstructured)?\{(?:Value:)?(.*)\}")


class Resource(NamedTuple):
    plural: str
    namespaced: bool


def api_error(status: int, body: bytes, headers: Mapping[str, str]) -> ApiError:
    try:
        message = str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        message = body.decode(errors="replace").strip()[:500]
    if status in (400, 422, 500) and "webhook" not in message[:40] and (found := _MALFORMED.fullmatch(message)):
        return Malformed(_GO_VALUE.sub(r"\1", found[found.lastindex or 0]), status)
    if status == 401:
        message += ": the kubeconfig's credentials are missing, expired or revoked"
    retry_after = headers.get("Retry-After", "")
    return ApiError(
        f"The API server answered {status}: {message}", status, int(retry_after) if retry_after.isdigit() else 0
    )


def unreachable(error: BaseException) -> ApiError:
    return ApiError(f"The API server cannot be reached: {root_cause(error)}")


def _retrying(patience: float) -> tenacity.Retrying:
    """For idempotent requests: repeat while the server is away or overloaded, until the caller's deadline."""
    backoff = tenacity.wait_exponential(multiplier=0.2, max=2)

    def pause(state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        return max(backoff(state), getattr(error, "retry_after", 0))

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, ApiError) and error.transient),
        wait=pause,
        stop=tenacity.stop_before_delay(patience),
        reraise=True,
    )


class Kube:
    """A client for one cluster. Every request has a timeout, and raises ApiError if it fails."""

    def __init__(self, kubeconfig: Path, context: str = "", *, patience: float = 30) -> None:
        self.kubeconfig, self.context = kubeconfig, context
        self.configuration = load_configuration(kubeconfig, context)
        self._http = pykube_client(self.configuration)
        self._resources: dict[str, dict[str, Resource]] = {}
        self._patience: float = patience
        self._timeout: float = 30

    def once(self, timeout: float = 5) -> "Kube":
        """The same client without retries, for callers that have a loop and a deadline of their own."""
        hasty: Kube = copy.copy(self)
        hasty._patience, hasty._timeout = 0, timeout
        return hasty

    def close(self) -> None:
        self._http.session.close()

    def server_version(self) -> str:
        return str(self._json("GET", "/version").get("gitVersion", ""))

    def get(self, kind: Kind, namespace: str, name: str) -> Obj | None:
        try:
            return self._json("GET", self.path(kind, namespace, name))
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def pages(
        self, kind: Kind, namespace: str = "", labels: Mapping[str, str] | None = None, *, metadata_only: bool = False
    ) -> Iterator[tuple[list[Obj], str]]:
        """One consistent list in pages, each with the list's resourceVersion."""
        params = {"limit": str(_PAGE_SIZE)} | ({"labelSelector": format_labels(labels)} if labels else {})
        headers = {"Accept": _METADATA_ONLY} if metadata_only else {}
        while True:
            page = self._json("GET", self.path(kind, namespace), params=params, headers=headers)
            items = page.get("items") or []
            for item in items:
                item["apiVersion"], item["kind"] = kind
            yield items, dig(page, "metadata.resourceVersion", "")
            if not (token := dig(page, "metadata.continue")):
                return
            params["continue"] = token

    def list(self, kind: Kind, namespace: str = "", labels: Mapping[str, str] | None = None) -> list[Obj]:
        return [item for items, _ in self.pages(kind, namespace, labels) for item in items]

    def apply(self, obj: Obj, namespace: str = "", *, dry_run: bool = False) -> Obj:
        """Apply on the server, because a large CRD does not fit in the annotation that client-side apply needs."""
        path = self.path(Kind.of(obj), namespace_of(obj) or namespace, name_of(obj))
        params = {"fieldManager": "seatrial", "force": "true"} | ({"dryRun": "All"} if dry_run else {})
        return self._json("PATCH", path, obj, "application/apply-patch+yaml", params=params)

    def patch(
        self,
        kind: Kind,
        namespace: str,
        name: str,
        patch: Obj,
        *,
        strategic: bool = False,
        subresource: str = "",
        dry_run: bool = False,
    ) -> Obj:
        content_type = f"application/{'strategic-' if strategic else ''}merge-patch+json"
        strict = {"fieldValidation": "Strict"}  # or the server drops a misspelt field, and answers 200
        path = self.path(kind, namespace, name) + (f"/{subresource}" if subresource else "")
        return self._json("PATCH", path, patch, content_type, params=strict | ({"dryRun": "All"} if dry_run else {}))

    def delete(self, kind: Kind, namespace: str, name: str, *, grace: int | None = None, uid: str = "") -> str:
        """Return the UID of the deleted object, if any. With `uid`, a newer object of the same name is left alone."""
        options: Obj = {"propagationPolicy": "Background", "gracePeriodSeconds": grace}
        if uid:
            options["preconditions"] = {"uid": uid}
        try:
            answer = self._json("DELETE", self.path(kind, namespace, name), options)
        except ApiError as error:
            if error.status != 404 and not (uid and error.status == 409):
                raise
            return ""
        return str(dig(answer, "details.uid") or uid_of(answer))

    def evict(self, namespace: str, pod: str) -> None:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        self.once(self._timeout).request("POST", f"{self.path(kinds.POD, namespace, pod)}/eviction", eviction)

    def path(self, kind: Kind, namespace: str = "", *name: str) -> str:
        """The path of the named object, or without a name, of all objects of the kind."""
        resource = self.resource(kind)
        scope = ["namespaces", namespace] if namespace and resource.namespaced else []
        return _base(kind.api_version) + _joined(*scope, resource.plural, *name)

    def resource(self, kind: Kind) -> Resource:
        if kind.name not in self._resources.get(kind.api_version, {}):
            self._discover(kind.api_version)
        if resource := self._resources[kind.api_version].get(kind.name):
            return resource
        raise ApiError(f"The cluster does not serve {kind.name} in {kind.api_version}; is its CRD installed?", 404)

    def find_kind(self, name: "str | Kind") -> Kind:
        """Resolve `Deployment`, or `Cluster.postgresql.cnpg.io` where the name alone is ambiguous."""
        if isinstance(name, Kind):
            return name
        if name in kinds.BUILT_IN:
            return kinds.BUILT_IN[name]
        wanted, _, group = name.partition(".")
        found = [kind for kind in self.served_kinds() if kind.name.lower() == wanted.lower()]
        matches = [kind for kind in found if group in ("", kind.group)]
        if len(matches) == 1:
            return matches[0]
        choices = ", ".join(sorted(f"{kind.name}.{kind.group}" for kind in found))
        advice = f"Write one of: {choices}." if found else "Write it as in a manifest, and install its CRD first."
        raise UsageError(f"{name!r} does not name one kind of this cluster. {advice}")

    def served_kinds(self) -> tuple[Kind, ...]:
        """Every kind that can be watched, once, in its preferred version."""
        versions = ["v1"]
        for group in self._json("GET", "/apis").get("groups") or []:
            versions += [dig(group, "preferredVersion.groupVersion"), *(v["groupVersion"] for v in group["versions"])]
        served: list[Kind] = []
        hasty: Kube = self.once(self._timeout)
        for version in dict.fromkeys(versions):
            try:
                served += [Kind(version, name) for name in hasty._discover(version)]
            except ApiError as error:
                if error.status == 0:  # one broken aggregated API must not hide the others
                    raise
        return tuple({(kind.group, kind.name): kind for kind in reversed(served)}.values())

    def request(
        self, method: str, path: str, body: Obj | None = None, content_type: str = "application/json", **options: Any
    ) -> bytes:
        headers = {"Content-Type": content_type, **options.pop("headers", {})}
        try:
            data = None if body is None else json.dumps(body, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise Malformed(str(error), 400) from None

        def send() -> bytes:
            try:
                response = self._http.request(
                    method,
                    version="/",
                    url=path,
                    data=data,
                    headers=headers | authorization(self.configuration),
                    timeout=self._timeout,
                    **options,
                )
            except requests.RequestException as error:
                raise unreachable(error) from None
            if not response.ok:
                raise api_error(response.status_code, response.content, response.headers)
            return bytes(response.content)

        return _retrying(self._patience)(send) if self._patience else send()

    def _json(self, method: str, path: str, *body: Any, **options: Any) -> Obj:
        try:
            content: Obj = json.loads(self.request(method, path, *body, **options))
        except ValueError:
            raise ApiError(f"{self.configuration.host} did not answer like a Kubernetes API server.", 502) from None
        return content

    def _discover(self, api_version: str) -> tuple[str, ...]:
        try:
            listed = self._json("GET", _base(api_version)).get("resources") or []
        except ApiError as error:
            if error.status != 404:
                raise
            listed = []
        listed = [entry for entry in listed if "/" not in entry["name"]]
        self._resources[api_version] = {entry["kind"]: Resource(entry["name"], entry["namespaced"]) for entry in listed}
        return tuple(entry["kind"] for entry in listed if "watch" in entry["verbs"])


def _base(api_version: str) -> str:
    return _joined("apis" if "/" in api_version else "api", *api_version.split("/", 1))


def _joined(*names: str) -> str:
    for name in names:
        if not name or name in (".", ".."):  # even quoted, these would mean the whole list, or its namespace
            raise ApiError(f"Nothing in Kubernetes can be named {name!r}.", 404)
    return "".join(f"/{quote(name, safe='')}" for name in names)
