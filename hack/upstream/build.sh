#!/usr/bin/env bash
# Adds TopologyScheduling to a scratch copy of scheduler-plugins, by the numbered steps of docs/upstreaming.md.
# Leaves their scheduler in bin/dev/upstream-scheduler, and their CRDs in _output/upstream. Run it as `make verify-upstream`.
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$PWD
PATH=$root/bin/tools:$PATH
ours=$(go list -m)
theirs=sigs.k8s.io/scheduler-plugins
levenshtein=$(go list -m -f '{{.Path}}@{{.Version}}' github.com/agnivade/levenshtein)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
go mod download $theirs
cp -R "$(go list -m -f '{{.Dir}}' $theirs)/." "$scratch"
chmod -R u+w "$scratch"
cd "$scratch"

# adapt gives our code upstream's import paths and API group.
adapt() {
  sed -E -e "s#$ours/(pkg/placement|internal/framework|internal/informer)#$theirs/pkg/topologyscheduling/\1#" \
    -e "s#$ours/internal/app/preflight#$theirs/pkg/topologyscheduling/internal/preflight#" \
    -e "s#topologyscheduling/pkg/#topologyscheduling/#; s#$ours#$theirs#" \
    -e 's#scheduling\.sigs\.k8s\.io#scheduling.x-k8s.io#g; /api-approved\.kubernetes\.io=unapproved/d' "$@"
}

# copy FROM TO [FILE...] copies the source of a package, without its tests and those files.
copy() {
  mkdir -p "$2"
  for file in "$root/$1"/*.go; do
    name=${file##*/}
    [[ $name == *_test.go || " ${*:3} " == *" $name "* ]] || adapt "$file" >"$2/$name"
  done
}

# declaration FILE START prints the top-level declaration that starts so, with its comment.
declaration() {
  awk -v start="$2" '/^\/\// && !found {comment = comment $0 "\n"; next}
    index($0, start) == 1 {found = 1; printf "\n%s", comment}
    {comment = ""} found {print} found && /^[})]/ {exit} END {exit !found}' "$root/$1"
}

# insert FILE TEXT LINE adds a line after the one that has the text, and fails if there is none.
insert() {
  awk -v text="$2" -v line="$3" '{print} index($0, text) {print line; found = 1} END {exit !found}' "$1" >"$1.new"
  mv "$1.new" "$1"
}

# 1. The packages.
plugin=pkg/topologyscheduling
copy $plugin $plugin
copy pkg/placement $plugin/placement
copy pkg/placement/cache $plugin/placement/cache
copy internal/framework $plugin/internal/framework
copy internal/informer $plugin/internal/informer
copy internal/app/preflight $plugin/internal/preflight

# 2. The custom resources.
api=apis/scheduling/v1alpha1
copy $api $api doc.go register.go scheduler_types.go zz_generated.deepcopy.go
grep -E '^const GroupName|^\s(Policy|ClusterPolicy|Evacuation)Resource =' "$root/$api/register.go" |
  adapt | sed -E 's/^[[:space:]]/var /' >>$api/groupversion_info.go
for kind in TopologySchedulingPolicy ClusterTopologySchedulingPolicy TopologyEvacuation; do
  insert $api/groupversion_info.go '&PodGroupList{},' "&$kind{}, &${kind}List{},"
done

# 3. The arguments.
for package in apis/config apis/config/v1; do
  declaration $package/types.go 'type TopologySchedulingArgs ' >>$package/types.go
  insert $package/register.go '&CoschedulingArgs{},' '&TopologySchedulingArgs{},'
done
declaration apis/config/v1/defaults.go 'func SetDefaults_TopologySchedulingArgs(' >>apis/config/v1/defaults.go
adapt "$root/apis/config/validation/validation.go" >apis/config/validation/topologyscheduling.go

# 4. The dependency.
go mod edit -require "$levenshtein"
grep -F "${levenshtein/@/ }" "$root/go.sum" >>go.sum

# 5. The generated code.
controller-gen object paths=./apis/config paths=./apis/config/v1 paths=./$api
defaulter-gen --output-file zz_generated.defaults.go ./apis/config/v1
conversion-gen --output-file zz_generated.conversion.go ./apis/config/v1
rm -rf pkg/generated "$root/_output/upstream"
client-gen --clientset-name versioned --input-base '' --input $theirs/$api --output-dir pkg/generated/clientset --output-pkg $theirs/pkg/generated/clientset
lister-gen --output-dir pkg/generated/listers --output-pkg $theirs/pkg/generated/listers $theirs/$api
informer-gen --output-dir pkg/generated/informers --output-pkg $theirs/pkg/generated/informers \
  --versioned-clientset-package $theirs/pkg/generated/clientset/versioned --listers-package $theirs/pkg/generated/listers $theirs/$api
controller-gen crd paths=./$api output:crd:dir="$root/_output/upstream"
adapt "$root/hack/amendcrds/own.yaml" >amendments.yaml
go -C "$root" run ./hack/amendcrds "$scratch/amendments.yaml" _output/upstream

# 6. The registration.
main=cmd/scheduler/main.go
insert $main "\"$theirs/pkg/sysched\"" "\"$theirs/$plugin\""
insert $main 'app.NewSchedulerCommand(' 'app.WithPlugin(topologyscheduling.Name, new(topologyscheduling.Factory).New),'

# NodeResourceTopologyMatch needs the module numaplacement, which not every module proxy serves.
grep -v noderesourcetopology $main >$main.new
mv $main.new $main

go build -ldflags '-s -w' -o "$root/bin/dev/upstream-scheduler" ./cmd/scheduler
