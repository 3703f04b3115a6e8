"""Speed against a peer, and behaviour under load. docs/explanation/performance.md holds the figures."""
