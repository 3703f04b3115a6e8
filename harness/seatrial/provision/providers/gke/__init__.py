"""GKE Standard clusters, through Google's own client libraries."""
