"""Faults: their class, their targets, the journal, and in `shipped/` those that come with seatrial."""
