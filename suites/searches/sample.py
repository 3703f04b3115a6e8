"""`make search SUITE=sample` runs this."""

from seatrial import Sample, Searches


class TestSampleSearches(Searches):
    profile = Sample()
