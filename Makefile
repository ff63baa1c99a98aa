# `make help` lists the targets.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.DELETE_ON_ERROR:

# Every build, test and check uses the same flags, so that all share one build cache.
# The linker strips the debugger's data, and leaving it out makes compiling a sixth faster.
export CGO_ENABLED ?= 0
override GOFLAGS := $(shell go env GOFLAGS) -trimpath -gcflags=all=-dwarf=false
export GOFLAGS

MODULE := github.com/super-scheduling/super-scheduling
# The manifests in the repository name the images of these defaults.
CHART := manifests/charts/super-scheduling
VERSION := $(shell awk '$$1 == "appVersion:" {print $$2}' $(CHART)/Chart.yaml)
REGISTRY := $(shell awk '$$1 == "registry:" {print $$2}' $(CHART)/values.yaml)
COMMIT := $(shell git rev-parse -q --verify HEAD 2>/dev/null || echo unknown)
kube_version = $(shell go mod edit -print $(1) | awk '{sub(/^require /, "")} $$1 == "k8s.io/kubernetes" {print $$2}')
KUBE_VERSION := $(call kube_version,go.mod)

# Kubernetes derives its feature gates from the version in component-base, so that
# one is always Kubernetes'. Ours has its own variable.
kube_stamp = -X k8s.io/component-base/version.$(1)=$(2)
KUBE_LDFLAGS = -s -w $(call kube_stamp,gitVersion,$(KUBE_VERSION)) $(call kube_stamp,gitMajor,1) \
	$(call kube_stamp,gitMinor,$(word 2,$(subst ., ,$(KUBE_VERSION))))
LDFLAGS := $(KUBE_LDFLAGS) $(call kube_stamp,gitCommit,$(COMMIT)) -X $(MODULE)/internal/app/version.Version=$(VERSION)

# `make verify` runs all of vet. go test would analyse every dependency again for its part of it.
GO_TEST := go test -vet=off

TOOLS := bin/tools
CONTROL_PLANE := $(addprefix $(TOOLS)/,etcd kube-apiserver kube-controller-manager kube-scheduler kwok)
GENERATORS := $(addprefix $(TOOLS)/,controller-gen client-gen lister-gen informer-gen conversion-gen defaulter-gen helm)

# $(call step,WHAT,COMMAND) runs a long command between a line that says so and a tick or a cross.
step = @echo "• $(1) ..."; if $(2); then echo "✓ $(1)"; else echo "✗ $(1)"; exit 1; fi

# $(call tidy,MODULE_DIRS) fails if `go mod tidy` would change one of the modules.
tidy = $(if $(1),$(call step,Checking that the module files are tidy,(for m in $(1); do go -C $$m mod tidy -diff || exit; done)))

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

.PHONY: demo
demo: build $(CONTROL_PLANE) bin/dev/demo ## Show exact placement on a local cluster
	@bin/dev/demo

.PHONY: sandbox
sandbox: build $(CONTROL_PLANE) $(TOOLS)/kubectl bin/dev/demo ## Keep that cluster running, with a kubeconfig
	@bin/dev/demo --sandbox

.PHONY: test
test: test-unit test-integration ## Run the unit and integration tests

.PHONY: test-unit
test-unit: ## Run the unit and property tests
	$(call step,Running the unit tests,$(GO_TEST) $(TESTFLAGS) $$(go list ./... | grep -v -e /test/integration -e /test/peers -e '/test/e2e$$'))

# The scenarios mostly wait, so they are shared out among this many clusters. With TESTFLAGS there is one.
SHARDS := 3
SCENARIOS = $(if $(TESTFLAGS),$(GO_TEST) -count=1 -timeout=60m -v ./test/integration $(TESTFLAGS), \
	$(GO_TEST) -c -o bin/dev/integration.test ./test/integration && hack/integration.sh '$(CURDIR)/bin/dev/integration.test' $(SHARDS))
.PHONY: test-integration
test-integration: build tools ## Run the integration tests; TESTFLAGS='-run X' picks some
	$(call step,Running the integration tests,$(SCENARIOS))

# Only test-peers downloads and builds the operators. It checks their module files too, in place of verify.
OPERATORS := ray-operator mpi-operator argo-rollouts
PEERS := karpenter $(OPERATORS)
.PHONY: test-peers
test-peers: build $(CONTROL_PLANE) $(addprefix $(TOOLS)/,helm $(PEERS)) ## Run the tests beside other projects; TESTFLAGS='-run X' picks some, and PEERS what to build
	$(call tidy,$(addprefix hack/tools/,$(filter $(OPERATORS),$(PEERS))))
	$(call step,Running the tests beside other projects,$(GO_TEST) -count=1 -timeout=45m -v ./test/peers $(TESTFLAGS))

.PHONY: test-unit-race
test-unit-race: ## Run the unit tests under the race detector; needs a C compiler
	@CGO_ENABLED=1 GOFLAGS=-race $(MAKE) --no-print-directory test-unit

# The binaries under test are instrumented too. Their reports go to files, since a test may not mind how one ends.
# Without atexit_sleep_ms, each would sleep for a second as it ends.
RACES := $(CURDIR)/_output/races
.PHONY: test-race
test-race: tools ## Run the tests, and our binaries in them, under the race detector; needs a C compiler
	@rm -rf '$(RACES)' && mkdir -p '$(RACES)'
	@CGO_ENABLED=1 GOFLAGS=-race GORACE='log_path=$(RACES)/race atexit_sleep_ms=0' $(MAKE) --no-print-directory test && status=0 || status=$$?; \
		! grep -rh '' '$(RACES)' && exit $$status

NEXT_TOOLS := $(addprefix $(TOOLS)/next/,kube-apiserver kube-controller-manager kube-scheduler kubectl)
.PHONY: test-next-kubernetes
test-next-kubernetes: $(NEXT_TOOLS) ## Run the integration tests against the control plane of hack/next-kubernetes
	@KUBERNETES_BIN_DIR='$(CURDIR)/$(TOOLS)/next' $(MAKE) --no-print-directory test-integration

# `go test -fuzz` would instrument all of Kubernetes, which takes minutes to build and makes each input a hundred times slower.
# It would also spend up to a minute shrinking each input that reaches new code, and try no other meanwhile.
FUZZTIME := 1m
FUZZDIR := pkg
.PHONY: fuzz
fuzz: ## Fuzz each parser under FUZZDIR for FUZZTIME
	@grep -ro --include='*_test.go' '^func Fuzz\w*' $(FUZZDIR) | while IFS=': ' read -r file _ name; do \
		echo "• $$name in $${file%/*}"; cd '$(CURDIR)'/$${file%/*}; \
		$(GO_TEST) -c -gcflags='$(MODULE)/...=-dwarf=false -d=libfuzzer' -o '$(CURDIR)/bin/dev/fuzz.test'; \
		'$(CURDIR)/bin/dev/fuzz.test' -test.run '^$$' -test.fuzz "^$$name\$$" -test.fuzztime $(FUZZTIME) \
			-test.fuzzminimizetime 10x -test.fuzzcachedir '$(CURDIR)/_output/fuzz'; done

.PHONY: soak
soak: build $(CONTROL_PLANE) bin/dev/soak ## Run our binaries under random changes and faults; SOAKFLAGS='-seed 7' repeats a run
	$(call step,Soaking,bin/dev/soak $(SOAKFLAGS))

.PHONY: bench
bench: build $(CONTROL_PLANE) ## Measure ours beside the stock code; BENCHFLAGS='-only plugin' picks a part
	$(call step,Measuring (about an hour),go run ./test/benchmark $(BENCHFLAGS))

.PHONY: build
build: ## Build our binaries into bin/
	$(call step,Building our binaries (minutes the first time),go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...)

.PHONY: tools
tools: $(CONTROL_PLANE) $(addprefix $(TOOLS)/,kubectl helm provider) ## Build the control plane, kubectl, kwok, helm and the test provider into bin/tools/

.PHONY: generate
generate: $(GENERATORS) ## Regenerate the generated files
	$(call step,Generating,hack/generate.sh)

.PHONY: verify
verify: verify-generated verify-modules verify-charts vet lint ## Lint, vet and fail on stale generated files

.PHONY: verify-generated
verify-generated: $(GENERATORS)
	$(call step,Checking the generated files,hack/verify-generated.sh)

.PHONY: verify-modules
verify-modules:
	$(call tidy,. $(filter-out $(addprefix hack/tools/,$(OPERATORS)),$(wildcard hack/tools/*)))

.PHONY: verify-charts
verify-charts: $(TOOLS)/helm
	$(call step,Linting the charts,$< lint --strict --quiet manifests/charts/*)

.PHONY: verify-upstream
verify-upstream: $(CONTROL_PLANE) $(filter-out %/helm,$(GENERATORS)) bin/dev/upstream ## Add our plugin to a copy of scheduler-plugins, and place pods with their scheduler
	$(call step,Building scheduler-plugins' scheduler with our plugin (minutes the first time),hack/upstream/build.sh)
	$(call step,Placing 6/1/2 with it,bin/dev/upstream)

.PHONY: vet
vet:
	$(call step,Running go vet,go vet ./... && go -C hack/tools/provider vet ./...)

.PHONY: lint
lint: $(TOOLS)/golangci-lint
	$(call step,Running golangci-lint,$< run ./... && (cd hack/tools/provider && '$(CURDIR)/$<' run ./...))

include hack/images.mk hack/kind.mk

.PHONY: clean
clean: ## Remove what was built
	rm -rf bin _output

bin/dev/soak: FORCE
	@go build -o $@ ./test/soak

bin/dev/%: FORCE
	@go build -ldflags '$(LDFLAGS)' -o $@ ./hack/$*

.PHONY: FORCE
FORCE:

# $(call tool,MODULE_DIR,PACKAGE) builds the target from the version in that module file.
tool = $(call step,Building $(@F) (once; it can take minutes),go -C $(1) build -ldflags '$(KUBE_LDFLAGS)' -o '$(CURDIR)/$@' $(2) && touch $@)

$(TOOLS)/kube%: go.mod
	$(call tool,.,k8s.io/kubernetes/cmd/$(@F))
$(NEXT_TOOLS): KUBE_VERSION = $(call kube_version,$<)
$(NEXT_TOOLS): hack/next-kubernetes/go.mod
	$(call tool,$(<D),k8s.io/kubernetes/cmd/$(@F))
$(TOOLS)/etcd: go.mod
	$(call tool,.,go.etcd.io/etcd/server/v3)
$(TOOLS)/kwok: hack/tools/kwok/go.mod
	$(call tool,$(<D),sigs.k8s.io/kwok/cmd/kwok)
$(TOOLS)/karpenter: hack/tools/karpenter/go.mod
	$(call tool,$(<D),sigs.k8s.io/karpenter/kwok)
$(TOOLS)/ray-operator: hack/tools/ray-operator/go.mod
	$(call tool,$(<D),github.com/ray-project/kuberay/ray-operator)
$(TOOLS)/mpi-operator: hack/tools/mpi-operator/go.mod
	$(call tool,$(<D),github.com/kubeflow/mpi-operator/cmd/mpi-operator)
$(TOOLS)/argo-rollouts: hack/tools/argo-rollouts/go.mod
	$(call tool,$(<D),github.com/argoproj/argo-rollouts/cmd/rollouts-controller)
$(TOOLS)/provider: $(wildcard hack/tools/provider/*)
	$(call tool,$(<D),.)
$(TOOLS)/helm: hack/tools/helm/go.mod
	$(call tool,$(<D),helm.sh/helm/v4/cmd/helm)
$(TOOLS)/golangci-lint: hack/tools/golangci-lint/go.mod
	$(call tool,$(<D),github.com/golangci/golangci-lint/v2/cmd/golangci-lint)
$(TOOLS)/controller-gen: hack/tools/controller-gen/go.mod
	$(call tool,$(<D),sigs.k8s.io/controller-tools/cmd/controller-gen)
$(TOOLS)/%-gen: hack/tools/code-generator/go.mod
	$(call tool,$(<D),k8s.io/code-generator/cmd/$(@F))
