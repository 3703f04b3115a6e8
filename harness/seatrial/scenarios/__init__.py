"""The shipped scenarios: base classes that a suite subclasses. They use only what `seatrial` exports."""
