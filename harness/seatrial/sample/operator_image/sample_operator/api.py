"""The few API calls that the operator makes. Reads are live, so a decision never rests on a stale cache."""

import functools
from typing import Any

import pykube

from .children import Obj, labels


@functools.cache
def _client() -> Any:
    return pykube.HTTPClient(pykube.KubeConfig.from_service_account(), timeout=5)


@functools.cache
def _class(api_version: str, kind: str) -> Any:
    return pykube.object_factory(_client(), api_version, kind)


def _handle(obj: Obj) -> Any:
    return _class(obj["apiVersion"], obj["kind"])(_client(), obj)


def ensure(obj: Obj) -> Obj:
    """Create it unless it exists, and return what is there."""
    handle = _handle(obj)
    try:
        handle.reload()
    except pykube.exceptions.HTTPError as error:
        if error.code != 404:
            raise
        handle.create()
    return dict(handle.obj)


def get(obj: Obj) -> Obj:
    handle = _handle(obj)
    handle.reload()
    return dict(handle.obj)


def patch(obj: Obj, change: Obj, subresource: str | None = None) -> None:
    _handle(obj).patch(change, subresource=subresource)


def delete(obj: Obj) -> None:
    _handle(obj).delete("Background")


def belonging_to(database: Obj, kind: str) -> list[Obj]:
    query = _class("v1", kind).objects(_client(), namespace=database["metadata"]["namespace"])
    return [{"apiVersion": "v1", "kind": kind, **found.obj} for found in query.filter(selector=labels(database))]
