# For --seatrial-quarantine. `test` is the end of a test's id, or a name from `seatrial flakes`; * is a wildcard.
version: 1

# These still run and are reported, but do not fail the job until they expire. Lost writes always fail it.
#   - {test: "TestSample::test_node_drain", reason: why it flakes, expires: 2027-01-31}
flaky: []

# With --seatrial-strict-skips, any other skip fails. `says` is part of the skip's own message.
# On kind, no shipped suite skips anything.
skips:
  - test: test_node_fault
    says: the gke provider cannot
    reason: a VM can be reset, which test_node_reboot does, but not frozen or reached without the API server
  - test: test_api_server_fault
    says: the gke provider cannot reach the control plane
    reason: Google runs the control plane; test_api_server_outage cuts the pods off from it instead
  - test: test_scheduler_down
    says: the gke provider cannot reach the control plane
    reason: Google runs the control plane
