name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  test:
    uses: ./.github/workflows/test.yaml
  release:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
    - uses: actions/checkout@v5
      with:
        persist-credentials: false
    - uses: actions/setup-go@v6
      with:
        go-version: "1.26"
    - name: Check that the tagged manifests name this version
      run: |
        grep -qxF "appVersion: $GITHUB_REF_NAME" manifests/charts/super-scheduling/Chart.yaml
        grep -qF "/scheduler:$GITHUB_REF_NAME" manifests/kubeadm/kube-scheduler+json.yaml
    - name: Build, push and publish
      run: |
        registry=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}
        make release REGISTRY="$registry"
        docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
        make push REGISTRY="$registry"
        gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes _output/release/*
