name: Test
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  upstream:
    name: make verify-upstream
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
    - uses: actions/checkout@v5
      with:
        persist-credentials: false
    - uses: actions/setup-go@v6
      with:
        go-version: "1.26"
    - run: make verify-upstream
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    # test-peers also builds four other projects.
    timeout-minutes: ${{ matrix.target == 'test-peers' && 90 || 60 }}
    strategy:
      fail-fast: false
      matrix:
        target: [verify, test, test-unit-race, test-peers, e2e]
    steps:
    - uses: actions/checkout@v5
      with:
        persist-credentials: false
    - uses: actions/setup-go@v6
      with:
        go-version: "1.26"
    - if: matrix.target == 'e2e'
      run: sudo apt-get update && sudo apt-get install -y --no-install-recommends prometheus prometheus-node-exporter
    - run: make ${{ matrix.target }}
    - if: failure() && matrix.target == 'e2e'
      uses: actions/upload-artifact@v4
      with:
        name: e2e-logs
        path: _output/e2e/logs
