"""The sample operator and its database. No registry has their images, so seatrial builds them."""
