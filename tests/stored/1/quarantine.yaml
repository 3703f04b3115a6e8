version: 1
flaky:
  - {test: test_flake, reason: a race, expires: 2999-01-01}
skips:
  - {test: test_skip, says: cannot, reason: this provider lacks it}
