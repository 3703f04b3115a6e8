"""The flight recorder, and the readers that turn recordings and dumps into snapshots."""
