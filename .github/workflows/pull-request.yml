name: pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: pull-request-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - uses: actions/setup-python@v6
        with: {python-version: "${{ matrix.python }}", cache: pip}
      - uses: actions/setup-node@v6
        with: {node-version: 22}
      - run: make lint
      - run: make test

  kind:
    uses: ./.github/workflows/suite.yml
    with: {suite: sample, shard: essential, marks: essential}
