name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.planes }}
    runs-on: ubuntu-24.04 # Comes with Docker and kind.
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        planes: [processes, kind]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/kube-teardown
          key: sandbox-${{ runner.os }}-${{ hashFiles('kube_teardown/sandbox/planes/binaries.py') }}
      - if: matrix.planes == 'processes'
        run: |
          # Or the tests of the real AWS controllers, which need a network namespace, would be skipped.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          make test faults systems service clouds demo
      - if: matrix.planes == 'kind'
        run: |
          # Several kind clusters at once need more than the default.
          sudo sysctl fs.inotify.max_user_instances=1024
          make test faults systems PYTEST_ARGS=--kind
