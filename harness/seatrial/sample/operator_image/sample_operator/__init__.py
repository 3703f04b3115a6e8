"""Runs in the cluster. It keeps a Postgres resource as a StatefulSet of Patroni members."""
