# A zonal GKE Standard cluster. docs/how-to/gke.md lists every key.
apiVersion: seatrial.dev/v1
kind: GkeCluster
# The project comes from SEATRIAL_GKE_PROJECT unless a copy of this file sets `project`.
zones: [us-central1-a, us-central1-b, us-central1-c, us-central1-f]
machineType: e2-standard-4
nodes: 3
diskSizeGb: 50
lifetimeHours: 12
