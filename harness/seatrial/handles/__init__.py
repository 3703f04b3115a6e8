"""What a test holds: `Cluster`, `Database`, `Operator` and `Bucket`."""
