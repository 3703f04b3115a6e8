"""Speed against a peer, and behaviour under load. docs/performance.md holds the figures."""
