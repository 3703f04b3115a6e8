"""What a test holds: the cluster, a database, its operator and its profile."""
