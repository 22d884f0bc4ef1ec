# Tests what an attached project needs on macOS and Windows. .ci/run has every other check.
name: platforms
on: [push, pull_request]
permissions: {contents: read}
jobs:
  test:
    strategy:
      fail-fast: false
      matrix: {os: [macos-latest, windows-latest]}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults: {run: {shell: bash}}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - run: go build ./cmd/...
      - run: go test -timeout 40m ./journal ./internal/attach ./internal/guard ./internal/shellcmd ./internal/undo/placing ./internal/undo/rewind ./internal/workspace
      - run: go test -timeout 15m ./internal/testing/world -tags notemporal -run TestProject
