"""The queue for an existing cluster. It is kept in that cluster, because its users may be on different machines."""

import contextlib
import json
import secrets
import socket
import threading
import time
from collections.abc import Callable
from typing import Any, Self

from seatrial.host.stored import refuse_newer
from seatrial.kube.client import Kube
from seatrial.model import kinds
from seatrial.model.errors import ApiError, InfrastructureError, UsageError
from seatrial.model.marks import SYSTEM_NAMESPACE
from seatrial.model.objects import Obj, dig
from seatrial.provision.helper_pods import helper_object, system_namespace

FORMAT_VERSION = 1
NAME = "seatrial-turns"
SILENCE = 60.0
"""A holder that has not renewed its ticket for this long is dead. The waiter's clock counts, so no two must agree."""

Ticket = dict[str, Any]


class Turn:
    """One ticket. It waits for every earlier exclusive ticket, and to be alone, for every earlier one."""

    def __init__(self, kube: Kube, note: Callable[[str], None], silence: float = SILENCE) -> None:
        self._kube, self._note, self._silence = kube, note, silence
        self._key, self._ticket = secrets.token_hex(6), Ticket()
        self._writing, self._over = threading.Lock(), threading.Event()
        self._renewer = threading.Thread(target=self._renew, name="seatrial turn", daemon=True)
        self._was_passed_over = False

    def __enter__(self) -> Self:
        self._renewer.start()
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._over.set()
        self._renewer.join()
        with contextlib.suppress(ApiError):  # then it falls silent
            self._remove(self._key)
        if self._was_passed_over and not error:
            raise InfrastructureError(
                f"This machine could not reach the cluster for {self._silence:g} s, so another run took its turn. "
                "The two may have disturbed each other."
            )

    def join(self, *, exclusive: bool) -> None:
        self._draw(exclusive=exclusive)
        self._wait_for(lambda ticket: bool(ticket["exclusive"]))

    def make_alone(self) -> None:
        if not self._ticket["exclusive"]:  # later tickets may be inside already, so it goes to the back
            self._draw(exclusive=True)
        self._wait_for(lambda _: True)

    def share(self) -> None:
        if self._ticket["exclusive"]:
            self._update(exclusive=False)

    def _draw(self, *, exclusive: bool) -> None:
        def numbered(tickets: dict[str, Ticket]) -> Ticket:
            number = max((ticket["number"] for ticket in tickets.values()), default=0) + 1
            return {"version": FORMAT_VERSION, "number": number, "exclusive": exclusive, "host": socket.gethostname()}

        self._write(numbered)

    def _update(self, **changes: object) -> None:
        def changed(tickets: dict[str, Ticket]) -> Ticket:
            self._was_passed_over |= self._key not in tickets
            return self._ticket | changes

        self._write(changed)

    def _write(self, make: Callable[[dict[str, Ticket]], Ticket]) -> None:
        """The resourceVersion makes the read and the write one step."""
        with self._writing:
            while True:
                queue = self._queue()
                ticket = make(_tickets(queue))
                change = {"metadata": {"resourceVersion": dig(queue, "metadata.resourceVersion")}}
                try:
                    self._patch(change | {"data": {self._key: json.dumps(ticket)}})
                except ApiError as error:
                    if error.status != 409:
                        raise
                else:
                    self._ticket = ticket
                    return

    def _renew(self) -> None:
        while not self._over.wait(self._silence / 6):
            with contextlib.suppress(ApiError):
                if self._ticket:
                    self._update(renewed=time.time())

    def _wait_for(self, is_in_the_way: Callable[[Ticket], bool]) -> None:
        heard: dict[str, tuple[Ticket, float]] = {}
        while earlier := {
            key: ticket
            for key, ticket in _tickets(self._queue()).items()
            if ticket["number"] < self._ticket["number"] and is_in_the_way(ticket)
        }:
            for key, ticket in earlier.items():
                if not heard:
                    self._note(f"Waiting for a run on {ticket['host']}, which uses this cluster too")
                if key not in heard or heard[key][0] != ticket:
                    heard[key] = ticket, time.monotonic()
                elif time.monotonic() > heard[key][1] + self._silence:
                    self._note(f"The run on {ticket['host']} has died. `seatrial gc` there undoes what it left")
                    self._remove(key)
            time.sleep(self._silence / 60)

    def _queue(self) -> Obj:
        if found := self._kube.get(kinds.CONFIG_MAP, SYSTEM_NAMESPACE, NAME):
            return found
        self._kube.apply(system_namespace())
        return self._kube.apply(helper_object("ConfigMap", NAME, SYSTEM_NAMESPACE, "turns"))

    def _remove(self, key: str) -> None:
        self._patch({"data": {key: None}})

    def _patch(self, change: Obj) -> None:
        self._kube.patch(kinds.CONFIG_MAP, SYSTEM_NAMESPACE, NAME, change)


def _tickets(queue: Obj) -> dict[str, Ticket]:
    place = f"ConfigMap/{NAME} in {SYSTEM_NAMESPACE}"
    try:
        tickets = {key: json.loads(text) for key, text in dig(queue, "data", {}).items()}
        for ticket in tickets.values():
            refuse_newer(place, ticket["version"], FORMAT_VERSION)
            ticket["number"], _, _ = int(ticket["number"]), ticket["exclusive"], ticket["host"]
    except (ValueError, KeyError, TypeError):
        raise UsageError(f"{place} is damaged. Delete it while no run uses the cluster.") from None
    return tickets
