"""Passes an operator's requests on, shows it only its own namespaces, and applies the rules."""

import asyncio
import contextlib
import hmac
import json
import ssl
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import h11

from seatrial.provision.relay.pod import writes
from seatrial.provision.relay.pod.calls import Call, Obj
from seatrial.provision.relay.pod.leases import Leases
from seatrial.provision.relay.pod.rules import Rule
from seatrial.provision.relay.pod.wire import Answer, Peer, Upstream, encoded, headers_of

CONTROL = "/seatrial"
KEY_HEADER = "x-seatrial-key"
_OF_THE_INSTALL = ("webhookconfigurations", "customresourcedefinitions", "apiservices")
_EXPIRED = {"type": "ERROR", "object": json.loads(Answer.failure(410, "Expired", "too old resource version").body)}


class Relay:
    def __init__(self, upstream: Upstream, key: str, home: str) -> None:
        """`home` is the operator's namespace."""
        self._upstream, self._key, self._home, self._leases = upstream, key, home, Leases(upstream)
        self._rules: dict[str, Rule] = {}
        self._doomed: set[str] = set()
        self._requests: dict[str, Counter[str]] = defaultdict(Counter)
        self._errors: list[str] = []

    async def connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # A watch that is held back would never notice by itself that its client has gone.
        tasks = [
            asyncio.ensure_future(each) for each in (self._talk(Peer(h11.SERVER, reader, writer)), _closed(writer))
        ]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        writer.close()

    async def _talk(self, client: Peer) -> None:
        try:
            while client.http.our_state is h11.IDLE:
                await self._handle(await client.call(), client)
                if client.http.our_state is client.http.their_state is h11.DONE:
                    client.http.start_next_cycle()
        except (OSError, h11.RemoteProtocolError):
            pass  # either side has gone, which the other now learns in the same way
        except Exception as error:
            traceback.print_exc()
            self._errors.append(repr(error))

    async def _handle(self, call: Call, client: Peer) -> None:
        if call.path == CONTROL:
            return await client.answer(self._control(call))
        if call.pod["uid"] in self._doomed:
            await asyncio.Future()
        rules = [rule for rule in self._rules.values() if rule.copy == call.copy]
        for rule in (rule for rule in rules if rule.action == "slow"):
            rule.hit(f"{call.verb} {call.resource or call.path}")
            await asyncio.sleep(rule.seconds)
        if call.resource and not (call.verb == "watch" and call.header("upgrade")):  # that one cannot be filtered
            resource = ".".join(filter(None, [call.resource, call.group])) + f"/{call.part}" * bool(call.part)
            self._requests[call.copy][f"{call.verb} {resource}"] += 1
        if self._leases.keeps(call):
            return await client.answer(await self._leases.answer(call))
        if call.is_write and self._would_change_the_install(call):
            call = call.dry()
        following = [rule for rule in rules if rule.follows_writes and call.is_write and call.is_about(rule.namespace)]
        names = await writes.names_of(call, following[0].namespace, self._upstream) if following else []
        met = None
        for rule in following:  # one at a time: the next can have the write when it is sent again
            rule.note(names)
            met = met or (rule if rule.meets(names, call.pod["uid"]) else None)
        if met and (refusal := await self._disturb(call, names[0], met)):
            return await client.answer(refusal)
        if call.pod["uid"] in self._doomed:  # by a write beside this one
            await asyncio.Future()
        return await self._pass_on(call, client)

    def _would_change_the_install(self, call: Call) -> bool:
        """A copy that makes certificates of its own must not break the webhooks that every test relies on."""
        is_shared = call.resource.endswith(_OF_THE_INSTALL) or (call.resource, call.namespace) == (
            "secrets",
            self._home,
        )
        return bool(call.copy) and is_shared and not call.is_in_a_test

    async def _disturb(self, call: Call, write: str, rule: Rule) -> Answer | None:
        if rule.action == "lag":
            rule.resource = call.resource
            asyncio.get_running_loop().call_later(rule.seconds, rule.released.set)
            return None
        if rule.action == "refuse":
            refusal = await writes.refusal_of(call, self._upstream)
            rule.hit(f"{write} ({refusal.status})")
            return refusal
        if rule.action == "lose":
            if (await self._upstream.ask(call)).is_ok:
                rule.hit(write)
            raise ConnectionAbortedError
        rule.hit(write)
        if rule.action == "crash":
            self._doomed.add(call.pod["uid"])
        else:
            await rule.released.wait()
        return None

    async def _pass_on(self, call: Call, client: Peer) -> None:
        is_filtered = bool(call.resource) and call.verb in ("list", "watch") and not call.header("upgrade")
        server, head = await self._upstream.begin(call.in_json() if is_filtered else call)
        try:
            if head.status_code == 101:
                await client.send(h11.InformationalResponse(status_code=101, headers=head.headers.raw_items()))
                await asyncio.gather(client.pour_into(server), server.pour_into(client))
                return
            await client.send(h11.Response(status_code=head.status_code, headers=encoded(headers_of(head))))
            chunks = server.chunks()
            if is_filtered and head.status_code == 200:
                chunks = self._events(call, chunks) if call.verb == "watch" else self._items(call, server)
            async for chunk in chunks:
                await client.send(h11.Data(chunk))
            await client.send(h11.EndOfMessage())
        finally:
            self._upstream.release(server)

    async def _items(self, call: Call, server: Peer) -> AsyncIterator[bytes]:
        content = json.loads(body := await server.body())
        seen = [item for item in content.get("items") or () if call.may_see(item, self._home)]
        yield body if len(seen) == len(content.get("items") or ()) else json.dumps(content | {"items": seen}).encode()

    async def _events(self, call: Call, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        rest = b""
        async for chunk in chunks:
            *lines, rest = (rest + chunk).split(b"\n")
            for line in lines:
                event = json.loads(line)
                is_change = event["type"] not in ("BOOKMARK", "ERROR")
                if is_change and not call.may_see(event["object"], self._home):
                    continue
                if is_change and await self._is_missed(call, event):
                    yield json.dumps(_EXPIRED).encode() + b"\n"
                    return
                yield line + b"\n"

    async def _is_missed(self, call: Call, event: Obj) -> bool:
        """Waits for as long as a rule holds the event back."""
        metadata, is_missed = event["object"]["metadata"], False
        for rule in list(self._rules.values()):
            if rule.copy == call.copy and rule.holds(call.resource, metadata.get("namespace", "")):
                rule.hit(f"{event['type'].lower()} {call.resource}/{metadata['name']}")
                await rule.released.wait()
                rule.changed_at, is_missed = time.monotonic(), is_missed or rule.action == "miss"
        return is_missed

    def _control(self, call: Call) -> Answer:
        if not hmac.compare_digest(call.header(KEY_HEADER).encode(), self._key.encode()):
            return Answer.failure(401, "Unauthorized", "this path is for seatrial alone")
        order: Obj = json.loads(call.body)
        if "add" in order:
            self._rules.setdefault(order["rule"], Rule(**order["add"]))
        rules = {name: self._rules[name] for name in order.get("rules", ()) if name in self._rules}
        for name, rule in rules.items():
            if order.get("release") or order.get("remove"):
                rule.released.set()
                rule.changed_at = time.monotonic()
            if order.get("remove"):
                del self._rules[name]
        effects = {name: rule.effect() for name, rule in rules.items()}
        return _json(effects=effects, errors=self._errors, requests=self._requests.get(order.get("copy", ""), {}))


async def serve(secret: Path, own: tuple[str, int], server: tuple[str, int]) -> None:
    """`secret` is the folder in which the relay's Secret is mounted."""
    upstream = Upstream(server, ssl.create_default_context(cafile=secret / "server.crt"))
    relay = Relay(upstream, (secret / "key").read_text(), (secret / "home").read_text())
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(secret / "tls.pem")
    await (await asyncio.start_server(relay.connected, *own, ssl=tls)).serve_forever()


async def _closed(writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError):
        await writer.wait_closed()


def _json(**content: Any) -> Answer:
    return Answer(200, json.dumps(content).encode())
