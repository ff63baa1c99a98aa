version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - depguard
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
    # The layers of docs/architecture.md. An import is allowed unless it is denied, and the longer prefix wins.
    depguard:
      rules:
        apis:
          list-mode: lax
          files: ["**/apis/**"]
          deny: &ours
          - {pkg: github.com/super-scheduling/super-scheduling/, desc: it is of a later layer or another plugin's}
          allow:
          - github.com/super-scheduling/super-scheduling/apis/
        pure:
          list-mode: lax
          files: ["**/pkg/placement/*.go", "**/pkg/batch/*.go"]
          deny:
          - {pkg: k8s.io/client-go, desc: the core has no clients}
          - {pkg: k8s.io/utils/clock, desc: the core is given the time}
          - {pkg: github.com/super-scheduling/super-scheduling/pkg/generated, desc: the core has no clients}
        cores-and-plugins:
          list-mode: lax
          files: ["**/pkg/{placement,fit,batch,binding,refusal,watching,topologyscheduling,gang,fairqueue,nputopology}/**"]
          deny: *ours
          allow:
          - github.com/super-scheduling/super-scheduling/apis/
          - github.com/super-scheduling/super-scheduling/pkg/batch
          - github.com/super-scheduling/super-scheduling/pkg/binding
          - github.com/super-scheduling/super-scheduling/internal/simulator
          - github.com/super-scheduling/super-scheduling/pkg/generated/
          - github.com/super-scheduling/super-scheduling/pkg/placement
          - github.com/super-scheduling/super-scheduling/pkg/refusal
          - github.com/super-scheduling/super-scheduling/internal/informer
        multicluster:
          list-mode: lax
          files: ["**/pkg/multicluster/**"]
          deny: *ours
          allow:
          - github.com/super-scheduling/super-scheduling/apis/
          - github.com/super-scheduling/super-scheduling/internal/simulator
          - github.com/super-scheduling/super-scheduling/pkg/multicluster
          - github.com/super-scheduling/super-scheduling/pkg/placement
          - github.com/super-scheduling/super-scheduling/pkg/refusal
          - github.com/super-scheduling/super-scheduling/internal/informer
        programs:
          list-mode: lax
          files: ["**/pkg/**", "**/internal/**", "**/cmd/**"]
          deny: *ours
          allow:
          - github.com/super-scheduling/super-scheduling/apis/
          - github.com/super-scheduling/super-scheduling/internal/
          - github.com/super-scheduling/super-scheduling/manifests
          - github.com/super-scheduling/super-scheduling/pkg/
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
