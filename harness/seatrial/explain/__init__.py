"""`seatrial explain`: reads a dump, a recording, pasted text or a live namespace."""
