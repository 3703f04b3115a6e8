"""The search by random faults."""
