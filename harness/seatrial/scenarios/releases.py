"""The operator changes its release by other ways than the usual one."""

import contextlib

import pytest

from seatrial import Cluster, Database, ready

from .base import BRIEF_SECONDS, MakeDatabase, Scenarios
from .sizes import other_size


class Releases(Scenarios):
    @pytest.mark.upgrade
    @pytest.mark.disruptive
    @pytest.mark.seatrial_needs("older_releases", "scaling")
    def test_operator_upgrade_skips_releases(self, cluster: Cluster) -> None:
        """A database that was made by each of the older releases is taken over by this one, and can be scaled."""
        for release in self.profile.older_installs():
            with cluster.another_namespace(f"from-{release}") as own, contextlib.ExitStack() as stack:
                with own.previous_operator(release):
                    stack.enter_context((db := Database(own)).writing())
                _assert_taken_over(db)

    @pytest.mark.upgrade
    @pytest.mark.disruptive
    @pytest.mark.seatrial_needs("operator_upgrade", "scaling")
    def test_operator_upgrade_in_scaling(self, database: MakeDatabase, cluster: Cluster) -> None:
        """The previous release is asked to scale a database just as it is replaced. This one finishes that."""
        with contextlib.ExitStack() as stack:
            with cluster.previous_operator():
                stack.enter_context((db := database()).writing())
                db.scale(other_size(db))
            db.wait(ready, timeout=600, stable_for=BRIEF_SECONDS)

    @pytest.mark.upgrade
    @pytest.mark.disruptive
    @pytest.mark.seatrial_needs("operator_downgrade", "scaling")
    def test_operator_downgrade(self, database: MakeDatabase, cluster: Cluster) -> None:
        """The previous release takes over a database that this one has made, and hands it back."""
        db = database()
        with db.writing():
            with cluster.previous_operator():
                _assert_taken_over(db)
            db.wait(ready, timeout=600, stable_for=BRIEF_SECONDS)


def _assert_taken_over(db: Database) -> None:
    """A status that the other release left would pass for ready, so this one must also act."""
    db.wait(ready, timeout=600, stable_for=BRIEF_SECONDS)
    db.scale(other_size(db))
    db.wait(ready, timeout=600)
