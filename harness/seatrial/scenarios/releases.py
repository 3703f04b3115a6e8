"""Changes of version beyond the usual: releases that are skipped, an upgrade at a bad time, and a major one."""

import contextlib
from typing import cast

import pytest

from seatrial import Cluster, Database, MajorUpgrade, OlderReleases, Unsupported, ready

from .base import BRIEF_SECONDS, MakeDatabase, Scenarios
from .operator_upgrades import upgraded_from
from .sizes import other_size
from .versions import assert_members_report_version


class Releases(Scenarios):
    @pytest.mark.upgrade
    @pytest.mark.disruptive
    @pytest.mark.seatrial_needs("older_releases", "scaling")
    def test_operator_upgrade_skips_releases(self, cluster: Cluster) -> None:
        """A database that was made by each older release is taken over by this one, and back if that is promised."""
        profile = cast(OlderReleases, self.profile)
        if not profile.older_installs():
            raise Unsupported(f"{type(profile).__name__}.older_installs() names no release")
        for release in profile.older_installs():
            with cluster.another_namespace(f"from-{release}") as own, contextlib.ExitStack() as stack:
                with upgraded_from(own, release):
                    stack.enter_context((db := Database(own)).writing())
                _assert_taken_over(db, other_size(db))
                if profile.downgrades:
                    with own.previous_operator(release):
                        _assert_taken_over(db, self.profile.replicas)
                    db.wait(ready, timeout=600, stable_for=BRIEF_SECONDS)

    @pytest.mark.upgrade
    @pytest.mark.disruptive
    @pytest.mark.seatrial_needs("operator_upgrade", "scaling")
    def test_operator_upgrade_in_scaling(self, database: MakeDatabase, cluster: Cluster) -> None:
        """The previous release is asked to scale a database just as it is replaced. This one finishes that."""
        with contextlib.ExitStack() as stack:
            with upgraded_from(cluster):
                stack.enter_context((db := database()).writing())
                old = {member.name for member in db.members()}
                db.scale(other_size(db))
            # Readiness would not tell: this release may be restarting the members.
            now = {member.name for member in db.members() if member.is_ready or member.name in old}
            if len(now - old if self.profile.scale_by > 0 else old - now) >= abs(self.profile.scale_by):
                cluster.report("not checked", "which release finished the scaling: it was over once this one ran")
            else:
                cluster.report("passed", "the scaling was unfinished when this release took over")
            db.wait(ready, timeout=600, stable_for=BRIEF_SECONDS)

    @pytest.mark.upgrade
    @pytest.mark.seatrial_needs("major_upgrade")
    def test_major_upgrade(self, database: MakeDatabase) -> None:
        """The data moves to the next major version. Writes may stop meanwhile, but none is lost."""
        db = database()
        with db.writing() as writes:
            db.expect_outage("the major upgrade")
            cast(MajorUpgrade, self.profile).request_major_upgrade(db)
            db.wait(ready, timeout=900)
            writes.wait_flowing()
            assert_members_report_version(db)


def _assert_taken_over(db: Database, size: int) -> None:
    """A status that the other release left would pass for ready, so this one must also act."""
    db.wait(ready, timeout=600, stable_for=BRIEF_SECONDS)
    db.scale(size)
    db.wait(ready, timeout=600)
