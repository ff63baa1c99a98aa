# Images and releases. None of this needs a container engine.

IMAGE_PACKAGES := ./cmd/scheduler ./cmd/controller ./cmd/descheduler ./cmd/loadwatcher
HOST_PLATFORM := linux/$(shell go env GOHOSTARCH)
RELEASE_PLATFORMS := linux/amd64,linux/arm64
PLUGIN_PLATFORMS := $(RELEASE_PLATFORMS),darwin/arm64
RELEASE_DIR := _output/release
IMAGES = bin/dev/images -registry '$(REGISTRY)' -tag '$(VERSION)' -ldflags '$(LDFLAGS)'

.PHONY: images
images: bin/dev/images ## Build image archives into _output/images/
	$(call step,Building the images,$(IMAGES) -platforms '$(or $(PLATFORMS),$(HOST_PLATFORM))' -out _output/images $(IMAGE_PACKAGES))

.PHONY: push
push: bin/dev/images ## Build the images and push them to REGISTRY=...
	@if [[ '$(origin REGISTRY)' == file ]]; then echo 'Say where to push: make push REGISTRY=registry.example.com/team' >&2; exit 1; fi
	$(call step,Building and pushing the images,$(IMAGES) -platforms '$(or $(PLATFORMS),$(RELEASE_PLATFORMS))' -push $(IMAGE_PACKAGES))

.PHONY: release
release: bin/dev/images $(TOOLS)/helm ## Build images, install.yaml, charts, the kubectl plugin and checksums into _output/release/
	@if [[ ! '$(VERSION)' =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$$ ]]; then echo 'VERSION must look like v1.2.3 or v1.2.3-rc.1' >&2; exit 1; fi
	@rm -rf '$(RELEASE_DIR)'
	$(call step,Building the images,$(IMAGES) -platforms '$(or $(PLATFORMS),$(RELEASE_PLATFORMS))' -out '$(RELEASE_DIR)' $(IMAGE_PACKAGES))
	$(call step,Building the kubectl plugin,hack/release-plugin.sh '$(RELEASE_DIR)' '$(VERSION)' '$(or $(PLATFORMS),$(PLUGIN_PLATFORMS))' '$(LDFLAGS)')
	$(call step,Packaging $(VERSION) into $(RELEASE_DIR),hack/release.sh '$(RELEASE_DIR)' '$(REGISTRY)' '$(VERSION)')
