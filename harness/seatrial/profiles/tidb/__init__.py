"""TiDB Operator v1."""
