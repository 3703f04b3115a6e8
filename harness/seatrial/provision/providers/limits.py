"""The skip that a provider's limits explain."""

from seatrial.model.errors import Unsupported


class ProviderLimit(Unsupported):
    """A fault needs a capability that no cluster of this provider has. Strict skips expect it."""
