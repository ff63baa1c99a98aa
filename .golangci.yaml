version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - durationcheck
  - errorlint
  - gocritic
  - misspell
  - nilerr
  - noctx
  - nolintlint
  - revive
  - unconvert
  - usestdlibvars
  disable:
  - govet # `make vet` runs it.
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
    # defaulter-gen finds these functions by their names.
    - path: apis/config/v1/defaults.go
      linters: [revive, staticcheck]
      text: underscores
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/super-scheduling/super-scheduling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
