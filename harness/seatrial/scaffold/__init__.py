"""What `seatrial init` writes."""
