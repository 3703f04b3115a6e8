"""The search by changes that are generated from the CRD."""
