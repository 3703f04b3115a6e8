"""The members of a restored database against its primary."""

from unittest.mock import Mock

import pytest

from seatrial.workload.client_pod import NoAnswer
from seatrial.workload.history import Read
from seatrial.workload.ids import Ids
from seatrial.workload.restored import _copied_to_every_member

READ = Read("", 0, 1, "db-0", True, Ids.of([1]))


@pytest.mark.parametrize(("replica", "status"), [((READ, ""), "passed"), (NoAnswer("refused"), "not checked")])
def test_the_primary_alone_does_not_show_that_the_members_agree(replica, status):
    clients = Mock(visit=Mock(side_effect=[(READ, ""), replica]))
    clients.surroundings.groups.return_value = {"db-0": "", "db-1": ""}
    clients.access.waiter.happens = lambda wait: wait.check(None)
    assert _copied_to_every_member(clients, Mock(), "it", READ, 10).status == status
