package job

import (
	"cmp"
	"maps"
	"math/big"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	bus "volcano.sh/apis/pkg/apis/bus/v1alpha1"
)

// checkpoint is what the controller must remember about a Job across restarts. It is stored in status.controlledResources.
type checkpoint map[string]string

// commandKey has the UID of the last Command that was carried out.
const commandKey = "command"

// runKey counts a task's restarts. Pods of an earlier run are deleted, and that triggers no policy.
func runKey(task string) string { return "run/" + task }

// seenKey counts the first pods of a task that have all existed in this run. If one of them is missing, it was evicted.
func seenKey(task string) string { return "seen/" + task }

// doneKey has a bit for each pod of a task that has succeeded in this run, because such a pod is deleted when its node is.
func doneKey(task string) string { return "done/" + task }

// sinceKey has the start time of an event whose policy has a timeout. The task is empty for an event of the whole Job.
func sinceKey(task string, event bus.Event) string { return "since/" + task + "/" + string(event) }

// podSinceKey is sinceKey for a policy that restarts single pods, each of which has a timeout of its own.
func podSinceKey(task string, event bus.Event, index int) string {
	return sinceKey(task, event) + "/" + strconv.Itoa(index)
}

const replacedPrefix = "replaced/"

// replacedKey has the UID of a pod that RestartPod replaces, until its successor exists. Its deletion triggers no policy.
func replacedKey(task string, index int) string {
	return replacedPrefix + task + "/" + strconv.Itoa(index)
}

func (cp checkpoint) number(key string) int {
	value, _ := strconv.Atoi(cp[key])
	return value
}

func (cp checkpoint) setNumber(key string, value int) {
	cp[key] = strconv.Itoa(value)
	if value == 0 {
		delete(cp, key)
	}
}

func (cp checkpoint) bits(key string) *big.Int {
	if bits, ok := new(big.Int).SetString(cp[key], 16); ok {
		return bits
	}
	return new(big.Int)
}

func (cp checkpoint) setBits(key string, bits *big.Int) {
	cp[key] = bits.Text(16)
	if bits.Sign() == 0 {
		delete(cp, key)
	}
}

// since returns the time that is stored under a key. If there is none, it stores and returns now.
func (cp checkpoint) since(key string, now time.Time) time.Time {
	recorded, err := time.Parse(time.RFC3339Nano, cp[key])
	if err != nil {
		recorded, cp[key] = now, now.UTC().Format(time.RFC3339Nano)
	}
	return recorded
}

func (cp checkpoint) drop(prefix string) {
	maps.DeleteFunc(cp, func(key, _ string) bool { return strings.HasPrefix(key, prefix) })
}

// restartPod takes an empty UID for a pod that is already gone.
func (cp checkpoint) restartPod(task string, index int, uid types.UID) {
	cp[replacedKey(task, index)] = cmp.Or(string(uid), "gone")
	for _, event := range knownEvents {
		delete(cp, podSinceKey(task, event, index))
	}
}

func (cp checkpoint) restartTask(task string) {
	cp.setNumber(runKey(task), cp.number(runKey(task))+1)
	delete(cp, seenKey(task))
	delete(cp, doneKey(task))
	cp.drop(sinceKey(task, ""))
	cp.drop(replacedPrefix + task + "/")
}

func (cp checkpoint) restartJob() {
	for _, prefix := range []string{runKey(""), seenKey(""), doneKey(""), "since/", replacedPrefix} {
		cp.drop(prefix)
	}
}
