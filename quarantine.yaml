# For --seatrial-quarantine. `test` is the end of a test's id, or a name from `seatrial flakes`; * is a wildcard.
version: 1

# These still run and are reported, but do not fail the job until they expire. Lost writes always fail it.
#   - {test: "TestSample::test_node_drain", reason: why it flakes, expires: 2027-01-31}
flaky: []

# With --seatrial-strict-skips, a skip fails unless it is listed here, or its fault needs what the provider lacks.
#   - {test: "TestSample::test_operator_upgrade", says: part of the skip's message, reason: why it skips}
skips:
  - {test: "*::test_operator_upgrade*", says: "has no previous_install", reason: the MariaDB profiles name no earlier release}
  - {test: "*::test_disturbed_writes*", says: "has no previous_install", reason: the same}
  - {test: "*::test_disturbed_writes*", says: "makes no write in operator_upgrade", reason: a new release may leave a database alone}
