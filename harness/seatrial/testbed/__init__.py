"""Puts the layers together into the Cluster and the Database that a test holds."""
