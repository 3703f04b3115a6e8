"""The sample operator: PostgreSQL under Patroni. `make e2e` runs this."""

from seatrial import Resilience, Sample


class TestSample(Resilience):
    profile = Sample()
