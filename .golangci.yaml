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
        base:
          list-mode: lax
          files: ["**/internal/{framework,informer}/**", "**/internal/app/{preflight,command,configfile,version}/**"]
          deny: *ours
          allow:
          - github.com/super-scheduling/super-scheduling/apis/
        cores:
          list-mode: lax
          files: ["**/pkg/placement/**", "**/pkg/batch/*.go", "**/pkg/batch/cache/**", "**/internal/simulator/*.go"]
          deny: *ours
          allow: &cores
          - github.com/super-scheduling/super-scheduling/apis/
          - github.com/super-scheduling/super-scheduling/internal/app/preflight
          - github.com/super-scheduling/super-scheduling/internal/framework
          - github.com/super-scheduling/super-scheduling/internal/informer
          - github.com/super-scheduling/super-scheduling/internal/simulator$
          - github.com/super-scheduling/super-scheduling/pkg/batch$
          - github.com/super-scheduling/super-scheduling/pkg/batch/cache
          - github.com/super-scheduling/super-scheduling/pkg/generated/
          - github.com/super-scheduling/super-scheduling/pkg/placement
        plugins:
          list-mode: lax
          files: ["**/pkg/{topologyscheduling,nputopology,batch/plugin,multicluster/member}/**"]
          deny: *ours
          allow: *cores
        multicluster:
          list-mode: lax
          files: ["**/pkg/multicluster/*.go"]
          deny: *ours
          allow:
          - github.com/super-scheduling/super-scheduling/apis/
          - github.com/super-scheduling/super-scheduling/internal/framework
          - github.com/super-scheduling/super-scheduling/internal/informer
          - github.com/super-scheduling/super-scheduling/internal/simulator$
          - github.com/super-scheduling/super-scheduling/pkg/multicluster/member
          - github.com/super-scheduling/super-scheduling/pkg/placement
        programs:
          list-mode: lax
          files: ["**/pkg/**", "**/internal/**"]
          deny:
          - {pkg: github.com/super-scheduling/super-scheduling/pkg/descheduler$, desc: only cmd runs the descheduler's loop}
          - {pkg: github.com/super-scheduling/super-scheduling/test/, desc: the product does not import its tests}
          - {pkg: github.com/super-scheduling/super-scheduling/hack/, desc: the product does not import its tools}
        only-the-registry-knows-every-plugin:
          list-mode: lax
          files: ["**/pkg/**", "**/internal/**", "!**/internal/simulator/registry/**"]
          deny:
          - {pkg: github.com/super-scheduling/super-scheduling/pkg/batch/plugin, desc: use internal/simulator/registry}
          - {pkg: github.com/super-scheduling/super-scheduling/pkg/nputopology, desc: use internal/simulator/registry}
        only-the-scheduler-links-scheduler-plugins:
          list-mode: lax
          files: ["**/cmd/**", "**/pkg/**", "**/internal/**", "!**/cmd/scheduler/**"]
          deny:
          - {pkg: github.com/super-scheduling/super-scheduling/internal/schedulerplugins/factories, desc: use internal/schedulerplugins}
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
