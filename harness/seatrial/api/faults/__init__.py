"""Faults as a test writes them. `seatrial.faults` has the actions that carry them out."""
