"""The sample operator: PostgreSQL under Patroni. `make e2e` runs this."""

from seatrial import Lifecycle, Sample


class TestSample(Lifecycle):
    profile = Sample()
