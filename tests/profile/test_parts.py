"""`--seatrial-source` with the previous release."""

import pytest

from seatrial import Manifests, Profile
from seatrial.model.errors import UsageError
from seatrial.model.settings import Settings
from seatrial.profile.parts import PREVIOUS, parts_of


class Mine(Profile):
    part = "operator"

    def install(self):
        return [Manifests("operator.yaml", name=self.part)]


@pytest.mark.parametrize(
    ("profile", "sources", "said"),
    [
        (Mine(), ("installed", "previous=."), "`installed` leaves the operator alone, so drop previous="),
        (Mine(part="manager"), ("previous=.",), "installs no part 'operator'. Its parts: manager"),
    ],
)
def test_a_previous_release_needs_a_main_part_that_is_ours(profile, sources, said):
    with pytest.raises(UsageError, match=said):
        parts_of(profile, Settings(source=sources), release=PREVIOUS)
