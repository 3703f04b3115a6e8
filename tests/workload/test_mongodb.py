"""What is particular to the MongoDB client, against real servers. test_clients.py has what all clients share."""

import contextlib
import hashlib
import json
import socket
import ssl
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import trustme

from seatrial.diagnose.rules.members import REFUSED_LOGIN
from seatrial.model.errors import LostWrites
from seatrial.workload.checks import check_history
from seatrial.workload.checks.case import Hit
from seatrial.workload.checks.members import differences, primary_agrees
from seatrial.workload.pod import mongodb
from seatrial.workload.pod.mongodb_wire import DatabaseError
from seatrial.workload.pod.session import Verifying
from tests.support.cluster_dns import resolver
from tests.support.databases import PASSWORD, Mongo, MongoRouter, frozen
from tests.support.mounted import Pod
from tests.support.needs import eventually, free_port


@contextlib.contextmanager
def replica_set(*others):
    """The primary, and a member for each of these entries."""
    with contextlib.ExitStack() as stack:
        primary = stack.enter_context(contextlib.closing(Mongo()))
        yield primary, *(stack.enter_context(contextlib.closing(Mongo(primary, **entry))) for entry in others)


@pytest.fixture(scope="module")
def members():
    """The primary and the secondary are both needed for a majority."""
    with replica_set({}, {"arbiterOnly": True}) as (primary, secondary, arbiter):
        yield SimpleNamespace(primary=primary, secondary=secondary, arbiter=arbiter)


@pytest.fixture
def target(monkeypatch):
    """Makes a target for one member or, given a list of ports, for a Service that leads to them."""
    table, made, names = f"t{uuid.uuid4().hex}", [], {}
    monkeypatch.setattr(socket, "getaddrinfo", resolver(lambda: names))

    def make(to, **changes):
        is_service = isinstance(to, list)
        fields = {"host": f"db{len(made)}", "port": 27017, "user": "root", "password": PASSWORD, "database": ""}
        fields |= {"table": table, "timeout": 20, "connection": None, "payload": "p", "tls": None}
        made.append(SimpleNamespace(**fields | changes, is_service=is_service))
        names[made[-1].host] = to if is_service else [to.port]
        return made[-1]

    yield make
    for each in made:
        if each.connection:
            each.connection.close()


def test_a_service_that_leads_to_any_member_reaches_the_primary(members, target):
    for number, member in enumerate(vars(members).values()):
        through = target([member.port])
        mongodb.write(through, number)
        assert mongodb.identify(through) == (members.primary.address, True)
        assert mongodb.identify(target(member)) == (member.address, member is members.primary)
    assert sorted(mongodb.read_all(target(members.primary))) == [0, 1, 2]
    with pytest.raises(DatabaseError, match="an arbiter holds no data"):
        mongodb.read_all(target(members.arbiter))


def test_a_silent_or_dead_address_of_a_headless_service_holds_up_no_write(members, target):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ports = [silent.getsockname()[1], free_port(), members.secondary.port]
        mongodb.write(target(ports, timeout=3600), 1)
    assert mongodb.read_all(target(members.primary)) == [1]


def test_a_write_that_finds_no_primary_is_rejected_with_what_each_member_said(members, target):
    said = r"no primary \(127.0.0.1: timed out; 127.0.0.1: a secondary\)"
    with frozen(members.primary), pytest.raises(mongodb.Rejected, match=said):
        mongodb.write(target([members.secondary.port], timeout=1.5), 1)


def test_a_write_that_no_majority_confirms_is_unknown(members, target):
    mongodb.write(writer := target(members.primary), 1)
    writer.timeout = 0.3
    with frozen(members.secondary), pytest.raises(DatabaseError, match="too few members have confirmed the write"):
        mongodb.write(writer, 2)
    eventually(lambda: sorted(mongodb.read_all(target(members.secondary))) == [1, 2])


def test_a_step_down_leaves_a_waiting_write_unknown_and_rejects_the_next(members, target):
    mongodb.write(writer := target(members.primary), 1)
    with ThreadPoolExecutor() as pool, frozen(members.secondary):
        waiting = pool.submit(mongodb.write, writer, 2)
        eventually(lambda: 2 in mongodb.read_all(target(members.primary)))
        members.primary.run({"replSetStepDown": 60, "force": True, "secondaryCatchUpPeriodSecs": 0})
        unknown, rejected = waiting.exception(), pool.submit(mongodb.write, writer, 3).exception()
    members.primary.run({"replSetFreeze": 0})
    members.primary.take_over()
    assert (type(unknown), type(rejected)) == (DatabaseError, mongodb.Rejected)
    assert sorted(mongodb.read_all(target([members.primary.port]))) == [1, 2]


def test_a_member_that_has_lost_its_data_does_not_answer_empty(target):
    with contextlib.closing(Mongo(options=["--replSet=never-initiated"], is_set_up=False)) as blank:
        assert mongodb.identify(target(blank, user=""))[1] is False
        with pytest.raises(DatabaseError):
            mongodb.read_all(target(blank, user=""))
        with pytest.raises(mongodb.Rejected, match="in no replica set"):
            mongodb.write(target([blank.port]), 1)


@pytest.mark.parametrize(
    ("source", "database", "mechanism"),
    [("admin", "", "SCRAM-SHA-1"), ("admin", "shop", "SCRAM-SHA-256"), ("shop", "shop", "SCRAM-SHA-256")],
)
def test_a_user_is_found_in_its_database_or_in_admin(members, target, source, database, mechanism):
    user, password = f"a,b=c.{uuid.uuid4().hex}", "pä\N{ROMAN NUMERAL NINE}$"
    roles = [{"role": "readWrite", "db": database or "seatrial"}]
    members.primary.run({"createUser": user, "pwd": password, "roles": roles, "mechanisms": [mechanism]}, source)
    mongodb.write(own := target(members.primary, user=user, password=password, database=database), 1)
    assert members.primary.run({"count": own.table}, database or "seatrial")["n"] == 1

    assert mongodb.create_schema(own) == [
        f"a second role: not authorized on {database or 'seatrial'} to execute command",
        f"a second database: not authorized on database_{own.table} to execute command",
    ]
    assert f"unique index on edits_{own.table}.id" in mongodb.read_schema(own)


@pytest.mark.parametrize(
    "login", [{"password": "wrong"}, {"password": ""}, {"password": "\a"}, {"user": "nobody"}, {"user": ""}]
)
def test_a_bad_login_is_told_as_refused(members, target, login):
    with pytest.raises(mongodb.Rejected, match=REFUSED_LOGIN):
        mongodb.write(target([members.secondary.port], **login), 1)
    with pytest.raises(DatabaseError, match=REFUSED_LOGIN):
        mongodb.read_all(target(members.secondary, **login))


def test_a_login_that_may_not_write_is_rejected_but_not_told_as_refused(members, target):
    members.primary.run({"createUser": "reader", "pwd": PASSWORD, "roles": ["readAnyDatabase"]})
    with pytest.raises(mongodb.Rejected, match=r"^not authorized on seatrial"):
        mongodb.write(target(members.primary, user="reader"), 1)


def test_a_port_of_another_protocol_is_named(target):
    def answer():
        with server.accept()[0] as client:
            client.recv(1024)
            client.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        pool.submit(answer)
        with pytest.raises(mongodb.Rejected, match="not MongoDB's"):
            mongodb.write(target([server.getsockname()[1]]), 1)


def test_tls(members, target, tmp_path):
    def trusting(authority):
        authority.configure_trust(context := Verifying(ssl.PROTOCOL_TLS_CLIENT))
        return context

    certificate = (authority := trustme.CA()).issue_cert("db")
    certificate.private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    files = [f"--tlsCertificateKeyFile={tmp_path}/server.pem", f"--tlsCAFile={tmp_path}/ca.pem"]
    options = ["--tlsMode=requireTLS", "--tlsAllowConnectionsWithoutCertificates", *files]
    with contextlib.closing(Mongo(options=options)) as server:
        mongodb.write(target([server.port]), 1)
        assert mongodb.read_all(verified := target([server.port], host="db", tls=trusting(authority))) == [1]
        served = ssl.PEM_cert_to_DER_cert(certificate.cert_chain_pems[0].bytes().decode())
        assert verified.tls.shown == hashlib.sha256(served).hexdigest()
        for host, signer, problem in (("other", authority, "mismatch"), ("db", trustme.CA(), "verify failed")):
            with pytest.raises(mongodb.Rejected, match=problem):
                mongodb.write(target([server.port], host=host, tls=trusting(signer)), 2)
    with pytest.raises(mongodb.Rejected, match="hangs up with TLS"):  # it has none
        mongodb.write(target(members.primary, tls=trusting(authority)), 3)

    # Percona's default. It serves plain text, and TLS only to clients with a certificate.
    with contextlib.closing(Mongo(options=["--tlsMode=preferTLS", *files])) as server:
        mongodb.write(target([server.port]), 1)
        with pytest.raises(mongodb.Rejected, match="client certificate"):
            mongodb.write(target([server.port], host="db", tls=trusting(authority)), 2)


def test_a_command_gives_rows(members, target):
    own = target([members.secondary.port])

    def ask(**command):
        return mongodb.query(own, json.dumps(command))

    documents = [{"_id": number} for number in range(0, 3_000_000, 10_000)]  # more than a first batch
    assert ask(insert=own.table, documents=documents) == [[{"n": 300}]]
    assert ask(find=own.table, sort={"_id": 1}) == [[document] for document in documents]
    assert sorted(mongodb.read_all(own)) == [document["_id"] for document in documents]
    assert ask(find=own.table, filter={"_id": {"$numberLong": "10000"}}) == [[{"_id": 10_000}]]
    assert mongodb.query(target(members.secondary), '{"replSetGetStatus": 1, "$db": "admin"}')[0][0]["myState"] == 2
    for statement, problem in (
        (json.dumps({"insert": own.table, "documents": [{"_id": 0}]}), "duplicate key"),
        ('{"nothing_here": 1}', "no such command: 'nothing_here'"),
        *((text, "one command as JSON") for text in ("db.users.find()", "", "[1]", "{}", '{"$db": "admin"}')),
        ('{"find": "a", "filter": {"_id": {"$oid": "x"}}}', "one command as JSON"),
    ):
        with pytest.raises(DatabaseError, match=problem):
            mongodb.query(own, statement)


def test_a_router_takes_writes_and_names_no_member(target):
    with contextlib.closing(MongoRouter()) as router:
        mongodb.write(own := target([router.port]), 1)
        assert (mongodb.identify(own), mongodb.read_payloads(own)) == (("", True), {1: "p"})
        assert mongodb.create_schema(own) == []
        assert {f"role role_{own.table}", f"validator on edits_{own.table}"} < set(mongodb.read_schema(own))


@contextlib.contextmanager
def under_writes(folder):
    """Three members behind a headless Service, once its clients have written and edited."""
    with replica_set({"priority": 1}, {"priority": 1}) as three, contextlib.closing(Pod(folder, *three)) as pod:
        assert pod.ask("furnish") == []
        pod.has_schema = True
        eventually(lambda: len((history := pod.history()).streams) == 4 and len(history.edits) > 3)
        eventually(lambda: all(pod.history().name_of(member.address) in pod.members for member in three))
        yield pod, *three


def await_writes(pod, member):
    """Until this member has acknowledged a new write of each writer. Returns their numbers."""
    began = time.time()

    def newest():
        streams = pod.history().streams.values()
        numbers = {s.numbers[-1] for s in streams if s.starts[-1] > began and s.members[-1] == member.address}
        return len(numbers) == 4 and numbers

    return eventually(newest)


def elect(*members):
    """Without waiting for the election's timeout. A member that is ahead of the candidate would refuse its vote."""
    eventually(lambda: all(member.hello()["secondary"] for member in members))
    furthest = max(members, key=lambda member: member.hello()["lastWrite"]["opTime"]["ts"])
    furthest.take_over()
    return furthest


def test_a_failover_under_writes_stays_green(tmp_path):
    with under_writes(tmp_path) as (pod, first, second, third):
        assert pod.ask("probe", json.dumps(pod.members)) == [["db-0"]]
        began = time.time()
        first.kill()  # the Service goes on naming it
        await_writes(pod, successor := elect(second, third))
        first.launch()
        known = {"hits": [Hit("db-0", began, time.time())], "groups": dict.fromkeys(pod.members, "db")}
        eventually(lambda: not differences(pod.case(**known)))

        checks = check_history(case := pod.case(**known))
        assert [check for check in checks if check.status not in ("passed", "allowed")] == []
        new, texts = "db-1" if successor is second else "db-2", {check.text for check in checks}
        assert {f"one member took writes at any time (db-0, then {new})", "3 of 3 members hold the same rows"} < texts
        assert case.history.unacknowledged
        assert [check.status for name in ("db-0", new) for check in primary_agrees(case, name)] == ["failed", "passed"]


def test_a_forced_reconfiguration_that_drops_acknowledged_writes_turns_red(tmp_path):
    with under_writes(tmp_path) as (pod, first, *others):
        for member in others:
            member.kill()
        first.reconfigure(members=first.config()["members"][:1])  # so it is its own majority
        on_first_alone = await_writes(pod, first)
        first.kill()
        for member in others:
            member.launch()
        await_writes(pod, elect(*others))

        loss = pod.checks()[0]
        assert (loss.status, loss.error) == ("failed", LostWrites)
        assert loss.details[1].startswith("acknowledged by db-0 ")
        assert on_first_alone <= set(pod.history().lost())
