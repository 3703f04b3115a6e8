"""Connects the reconciler to kopf."""

import copy
import logging
import threading
from typing import Any

import kopf
import pykube
import requests

from . import api, children, maintenance, reconcile

RESOURCE = "postgreses.v1.sample.seatrial.dev"
_API_TROUBLE = (requests.RequestException, pykube.exceptions.HTTPError)


@kopf.on.startup()
def configure(settings: kopf.OperatorSettings, **_: Any) -> None:
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.persistence.finalizer = "sample.seatrial.dev/clean-up"
    settings.persistence.progress_storage = kopf.StatusProgressStorage()
    settings.persistence.diffbase_storage = kopf.StatusDiffBaseStorage()
    # Without a timeout of its own, a watch that is cut in silence would never be replaced.
    settings.watching.server_timeout, settings.watching.client_timeout = 20, 25
    settings.networking.connect_timeout, settings.networking.request_timeout = 5, 15
    settings.networking.error_backoffs = [1] * 900
    for chatty in ("kopf.objects", "aiohttp.access"):
        logging.getLogger(chatty).setLevel(logging.WARNING)


@kopf.on.login()
def login(**arguments: Any) -> Any:
    return kopf.login_with_service_account(**arguments)


@kopf.timer(RESOURCE, interval=1, backoff=1)
def keep(body: kopf.Body, memo: kopf.Memo, **_: Any) -> None:
    database = copy.deepcopy(dict(body))
    with memo.setdefault("lock", threading.Lock()):
        if memo.get("deleting"):
            return
        try:
            if not memo.get("has_fixed_children"):
                for child in children.fixed(database):
                    api.ensure(child)
                memo["has_fixed_children"] = True
            reconcile.reconcile(database)
        except _API_TROUBLE as error:
            reconcile.log.error("%s/%s: %s", database["metadata"]["namespace"], reconcile.name(database), error)


@kopf.timer("postgresbackups.v1.sample.seatrial.dev", interval=1, backoff=1)
def back_up(body: kopf.Body, **_: Any) -> None:
    try:
        maintenance.back_up(copy.deepcopy(dict(body)))
    except _API_TROUBLE as error:
        reconcile.log.error("%s/%s: %s", body["metadata"]["namespace"], body["metadata"]["name"], error)


@kopf.on.delete(RESOURCE, backoff=1)
def delete(body: kopf.Body, memo: kopf.Memo, **_: Any) -> None:
    with memo.setdefault("lock", threading.Lock()):
        memo["deleting"] = True
        if not reconcile.clean_up(dict(body)):
            raise kopf.TemporaryError("its members are still stopping", delay=1)
