"""Diagnosis rules for a profile that does not fit its database. Each names the method to mend."""

import time
from collections.abc import Iterator

from seatrial.diagnose.diagnosis import owners_of
from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.rules.members import REFUSED_LOGIN
from seatrial.handles.tracked import Tracked
from seatrial.model.connection import SecretKey
from seatrial.model.objects import Ref, dig, format_labels, labels_of, name_of
from seatrial.model.pods import is_ready
from seatrial.model.snapshot import Snapshot
from seatrial.observe.wait.conditions import as_condition
from seatrial.workload.clients import Clients

GRACE = 25.0
LOGIN_GRACE = 120.0
"""Some operators make the account, or its Secret, a minute after they call the database ready."""
_RECENT_WRITE = 25.0
"""Longer than the clients' news take to arrive."""


class ProfileRules:
    def __init__(self, db: Tracked, clients: Clients) -> None:
        self.client_error = ""
        """Why the Service gave no answer when it was last asked."""
        self.has_logged_in = False
        self._db, self._clients, self._profile = db, clients, type(db.profile).__name__

    def no_members(self, snapshot: Snapshot) -> Iterator[Finding]:
        db, state = self._db, self._db.state()
        if state.members or not state.resource:
            return
        owners = {name_of(pod): owners_of(snapshot, Ref.of(pod)) for pod in snapshot.all("Pod", state.spec.namespace)}
        pods = [
            pod
            for pod in snapshot.all("Pod", state.spec.namespace)
            if is_ready(pod) and db.subject in (chain := owners[name_of(pod)]) and chain[-1].kind != "Job"
        ]
        is_called_ready = bool(pods) and bool(as_condition(db.profile.ready)(state))
        # An operator may start a Deployment of helpers long before the members.
        stateful = [pod for pod in pods if owners[name_of(pod)][-1].kind != "ReplicaSet"]
        if is_called_ready or len(stateful) >= db.profile.member_count(state.spec):
            selector = format_labels(db.profile.member_labels(db.spec.name))
            yield Finding(
                cause="profile.member-labels",
                object=db.subject,
                summary=f"{self._profile}.member_labels() selects {selector}, which no Ready pod of {db} has",
                evidence=tuple(f"{Ref.of(pod)} has {format_labels(labels_of(pod))}" for pod in (stateful or pods)[:2]),
                advice="return labels that all the members have, and no other pod",
                depth=Depth.ROOT,
                grace=GRACE if is_called_ready else None,
            )

    def missing_login(self, snapshot: Snapshot) -> Iterator[Finding]:
        db = self._db
        for role, login in self._logins().items():
            if not isinstance(login, SecretKey):
                continue
            ref = Ref("Secret", db.spec.namespace, login.secret)
            if snapshot.lacks(ref):
                problem, others = "does not exist", [name_of(obj) for obj in snapshot.all("Secret", ref.namespace)]
            elif (secret := snapshot.get(ref)) and login.key not in (others := list(dig(secret, "data", {}))):
                problem = f"has no key {login.key}"
            else:
                continue
            yield Finding(
                cause="profile.login",
                object=db.subject,
                summary=f"{self._profile}.connection() takes the {role} from {ref}, which {problem}",
                evidence=(f"there are: {', '.join(sorted(others)) or 'none'}",),
                advice="correct that SecretKey",
                depth=Depth.ROOT,
                grace=LOGIN_GRACE,
            )

    def refused_login(self, _: Snapshot) -> Iterator[Finding]:
        if not REFUSED_LOGIN.search(self.client_error):
            return
        sources = [
            f"the {role} is the key {login.key} of Secret/{login.secret}"
            if isinstance(login, SecretKey)
            else f"the {role} is {'written in the profile' if login else 'not set'}"
            for role, login in self._logins().items()
        ]
        yield Finding(
            cause="profile.login",
            object=self._db.subject,
            summary=f"{self._db} refuses the login that {self._profile}.connection() names",
            evidence=(self.client_error, *sources),
            advice="it worked earlier in this test; see whether the Secret or the database's user has changed since"
            if self.has_logged_in
            else "name the user and the password that the operator gave the database",
            depth=Depth.ROOT,
            grace=None if self.has_logged_in else LOGIN_GRACE,  # a new password may be on its way to the database
        )

    def no_primary(self, _: Snapshot) -> Iterator[Finding]:
        db, state = self._db, self._db.state()
        name, ready = db.profile.primary(state), {member.name for member in state.members if member.is_ready}
        former = db.former_primary
        # While Kubernetes calls the former primary Ready, an operator cannot be expected to know better.
        if name in {member.name for member in state.members} or former in ready or not self._clients.blocks:
            return
        writers = self._clients.history.writers_since(time.time() - _RECENT_WRITE) - {former}
        if not writers:
            return
        known = sorted(writers & ready)
        returned = f"{name!r}, which is no member" if name else "None"
        yield Finding(
            cause="profile.primary",
            object=db.subject,
            summary=f"{self._profile}.primary() returns {returned}, while {' and '.join(known) or db} takes writes",
            evidence=tuple(f"{member.name} is being deleted" for member in state.members if member.is_terminating),
            advice="pass over members that are not ready: an old primary can keep its role's label",
            depth=Depth.ROOT,
            grace=GRACE if known else None,
        )

    def _logins(self) -> dict[str, str | SecretKey]:
        connection = self._db.profile.connection(self._db.spec.name)
        return {"user": connection.user, "password": connection.password}
