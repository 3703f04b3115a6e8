"""The sample operator and its profile: PostgreSQL under Patroni, so that a first run needs nothing of yours."""
