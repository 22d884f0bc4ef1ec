# packaging/release runs this. It publishes nothing.
version: 2
project_name: unstitch

before:
  hooks:
    - packaging/completions

builds:
  - &program
    id: unstitch
    main: ./cmd/unstitch
    binary: unstitch
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/unstitch-dev/unstitch/internal/cli.release=v{{.Version}}"]
  - <<: *program
    id: unstitch-host
    main: ./cmd/unstitch-host
    binary: unstitch-host

archives:
  - files: [LICENSE, README.md, CHANGELOG.md, completions/*]
    format_overrides: [{goos: windows, formats: [zip]}]

checksum: {name_template: checksums.txt}
snapshot: {version_template: "{{.Env.VERSION}}"}
changelog: {disable: true}
release: {disable: true}
