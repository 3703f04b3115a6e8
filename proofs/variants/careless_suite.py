"""The shipped scenarios on a sample operator with a flaw of careless_operator.py."""

from pathlib import Path

from proofs.variants.suite import Flawed
from seatrial import Resilience


class TestCareless(Resilience):
    profile = Flawed(source=Path(__file__).with_name("careless_operator.py").read_text())
