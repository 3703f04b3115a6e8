"""A Job that the operator has started fails for good."""

import json
import re

import pytest

from seatrial import Condition, Database, Kind, State, Verdict, field_of, has_condition, ready

from .base import MakeDatabase, Scenarios

JOB = Kind("batch/v1", "Job")
NOTICE_SECONDS = 60
_TROUBLE = re.compile(r"(?i)fail(?!over)|error|unrecoverable|cannot|unable|exceeded")


class FailedJobs(Scenarios):
    @pytest.mark.member_fault
    def test_job_fails_in_creation(self, database: MakeDatabase) -> None:
        """The first Job of a new database fails for good. The operator starts another, or says that it has failed."""
        db = database(wait=False)
        report = db.cluster.report
        db.wait(Condition[State]("start a Job, or be ready", lambda s: bool(s.list(JOB)) or ready(s)), timeout=600)
        if not (jobs := db.cluster.list(JOB)):
            db.wait(ready)
            report("not checked", "a Job that fails: the operator starts none for a new database")
            return
        name, uid, before = jobs[0]["metadata"]["name"], jobs[0]["metadata"]["uid"], _complaints(db)

        def stands(state: State, *ends: str) -> bool:
            job = state.get(JOB, name) or {}
            return field_of(job, "metadata.uid") == uid and not any(has_condition(end)(job) for end in ends)

        def has_reacted(state: State) -> Verdict:
            said = sorted(_complaints(db) - before)
            return Verdict(bool(said) or not stands(state, "Complete"), "".join(said[:1]))

        db.expect_outage("the failure of its Job")
        db.cluster.patch(JOB, name, {"spec": {"activeDeadlineSeconds": 1}})  # it then ends as after its last retry
        db.wait(Condition[State]("lose its Job", lambda s: not stands(s, "Failed", "Complete")), early_stop=False)
        if not (reaction := db.happens(Condition("react to the failed Job", has_reacted), within=NOTICE_SECONDS)):
            report("failed", f"Job/{name} has failed for good, and neither the status of {db} nor an event says so")
        elif reaction.seen:
            report("passed", f"Job/{name} has failed, and {db} says: {reaction.seen}")
        else:
            db.wait(ready, timeout=600)
            report("allowed", f"Job/{name} was replaced, or was done before it could be made to fail")


def _complaints(db: Database) -> set[str]:
    status = json.dumps(field_of(db.cluster.get(db.profile.kind, db.name) or {}, "status"))
    values = (text for text, colon in re.findall(r'"((?:[^"\\]|\\.)*)"(:?)', status) if not colon)
    events = (e for e in db.cluster.list("Event") if field_of(e, "involvedObject.kind") == db.profile.kind.name)
    return {*filter(_TROUBLE.search, values), *(event["message"] for event in events if event["type"] == "Warning")}
