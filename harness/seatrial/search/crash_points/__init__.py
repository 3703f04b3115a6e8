"""The search that crashes the operator just before each of its writes."""
