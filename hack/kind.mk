# kind clusters. E2E_ISOLATED=1 runs the suites in private namespaces with no route out,
# and implies KIND_OFFLINE=1: a node image that is built here, for machines that reach no registry.

KIND_DEFINITION := kind/multi-region.yaml
KIND_KUBECONFIG := _output/kind/kubeconfig
ifeq ($(E2E_ISOLATED),1)
KIND_OFFLINE := 1
ISOLATE := kind/isolated
endif
# The Kubernetes minor version that we build against. kind's own default moves on with each of its releases.
NODE_IMAGE ?= kindest/node:v1.36.4@sha256:099e049362a1526b2db71494e1947aae99bd16290d7c895f2b7ea312e3cbfaed
OFFLINE_NODE_IMAGE := localhost/super-scheduling/kind-node:$(KUBE_VERSION)
ifeq ($(KIND_OFFLINE),1)
KIND_FLAGS := -offline -node-image '$(OFFLINE_NODE_IMAGE)'
KIND_NEEDS := node-image
else
KIND_FLAGS := -node-image '$(NODE_IMAGE)'
endif
KIND := bin/dev/kind $(KIND_FLAGS) -write-kubeconfig $(KIND_KUBECONFIG)

E2E_IMAGES := bin/dev/images -registry localhost/e2e -tag latest -platforms $(HOST_PLATFORM) -ldflags '$(KUBE_LDFLAGS)' -out _output/e2e/images
METRICS_SERVER := sigs.k8s.io/metrics-server

.PHONY: e2e
e2e: container-engine $(KIND_NEEDS) build $(TOOLS)/kubectl $(TOOLS)/provider bin/dev/images ## Run the e2e suites on kind (Docker or Podman, and Prometheus)
	@rm -rf _output/e2e
	@$(MAKE) --no-print-directory release PLATFORMS=$(HOST_PLATFORM) RELEASE_DIR=_output/e2e/release
	$(call step,Building metrics-server (minutes the first time),$(E2E_IMAGES) -module hack/tools/metrics-server $(METRICS_SERVER)/cmd/metrics-server && \
		cp -R test/e2e/testdata/metrics-server _output/e2e/ && mkdir _output/e2e/metrics-server/base && \
		cp "$$(go -C hack/tools/metrics-server list -m -f '{{.Dir}}' $(METRICS_SERVER))"/manifests/base/* _output/e2e/metrics-server/base)
	$(call step,Building the suites,$(GO_TEST) -c -o _output/e2e/e2e.test ./test/e2e && $(E2E_IMAGES) ./test/e2e/workload)
	$(call step,Running the e2e suites,$(ISOLATE) _output/e2e/e2e.test -test.v -test.skip '^TestUpgrade$$' $(KIND_FLAGS) $(E2E_FLAGS))

# The last released commit. Its images get a registry of their own, since its version may be today's too.
UPGRADE_FROM := cfb5c39
.PHONY: e2e-upgrade
e2e-upgrade: $(TOOLS)/helm ## Upgrade the chart from the commit UPGRADE_FROM on kind; needs the git history
	@rm -rf _output/earlier && mkdir -p _output/earlier/source/bin && ln -s '$(CURDIR)/$(TOOLS)' _output/earlier/source/bin/
	@git archive '$(UPGRADE_FROM)' | tar -x -C _output/earlier/source
	@$(MAKE) --no-print-directory -C _output/earlier/source --assume-old $(TOOLS)/helm release PLATFORMS=$(HOST_PLATFORM) REGISTRY=localhost/earlier RELEASE_DIR=../release
	@$(MAKE) --no-print-directory e2e E2E_FLAGS='-test.skip= -test.run=TestUpgrade'

# What `make e2e` builds and `make test` does not. CI does this while the tests wait.
.PHONY: e2e-ahead
e2e-ahead: $(KIND_NEEDS)
	@go -C hack/tools/metrics-server build -o /dev/null $(METRICS_SERVER)/cmd/metrics-server

.PHONY: kind-up
kind-up: container-engine $(KIND_NEEDS) images $(TOOLS)/kubectl $(TOOLS)/helm ## Create a kind cluster with super-scheduling installed
	@mkdir -p $(dir $(KIND_KUBECONFIG))
	$(call step,Creating the cluster,$(KIND) -definition '$(KIND_DEFINITION)' -images _output/images up)
	$(call step,Installing the chart,$(TOOLS)/helm --kubeconfig $(KIND_KUBECONFIG) install super-scheduling $(CHART) \
		--namespace super-scheduling --create-namespace --wait --set image.registry='$(REGISTRY)' --set image.tag='$(VERSION)')
	@printf '\nNext:\n  export KUBECONFIG=%s\n  kubectl apply -f manifests/examples/zones.yaml\n' '$(CURDIR)/$(KIND_KUBECONFIG)'

.PHONY: kind-down
kind-down: bin/dev/kind ## Delete that cluster
	$(call step,Deleting the cluster,$(KIND) down)

.PHONY: node-image
node-image: $(addprefix $(TOOLS)/,etcd kube-apiserver kube-controller-manager kube-scheduler kube-proxy kubelet kubeadm kubectl) ## Build the offline kind node image (root, Podman)
	$(call step,Building the offline node image (minutes the first time),kind/node-image/build '$(OFFLINE_NODE_IMAGE)')

.PHONY: container-engine
container-engine: bin/dev/kind
	@$(KIND) check
