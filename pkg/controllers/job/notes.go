package job

import (
	"maps"
	"math/big"
	"strconv"
	"strings"
	"time"

	bus "volcano.sh/apis/pkg/apis/bus/v1alpha1"
)

// notes are what the controller must remember of a Job. They are stored as its status.controlledResources.
type notes map[string]string

// commandNote has the UID of the last Command that was carried out.
const commandNote = "command"

// runNote counts a task's restarts. Its pods of an earlier run are deleted, and that is no event.
func runNote(task string) string { return "run/" + task }

// seenNote counts the first pods of a task that have all existed in this run. If one of them is missing, it was evicted.
func seenNote(task string) string { return "seen/" + task }

// doneNote has a bit for each pod of a task that has succeeded in this run. Kubernetes deletes such a pod with its node.
func doneNote(task string) string { return "done/" + task }

// sinceNote has the time at which an event began whose policy has a timeout. The task is empty for the whole Job.
func sinceNote(task string, event bus.Event) string { return "since/" + task + "/" + string(event) }

func (n notes) number(key string) int {
	value, _ := strconv.Atoi(n[key])
	return value
}

func (n notes) setNumber(key string, value int) {
	n[key] = strconv.Itoa(value)
	if value == 0 {
		delete(n, key)
	}
}

func (n notes) bits(key string) *big.Int {
	if bits, ok := new(big.Int).SetString(n[key], 16); ok {
		return bits
	}
	return new(big.Int)
}

func (n notes) setBits(key string, bits *big.Int) {
	n[key] = bits.Text(16)
	if bits.Sign() == 0 {
		delete(n, key)
	}
}

// since returns the time under a key, after noting now if there is none.
func (n notes) since(key string, now time.Time) time.Time {
	noted, err := time.Parse(time.RFC3339Nano, n[key])
	if err != nil {
		noted, n[key] = now, now.UTC().Format(time.RFC3339Nano)
	}
	return noted
}

func (n notes) drop(prefix string) {
	maps.DeleteFunc(n, func(key, _ string) bool { return strings.HasPrefix(key, prefix) })
}

func (n notes) restartTask(task string) {
	n.setNumber(runNote(task), n.number(runNote(task))+1)
	delete(n, seenNote(task))
	delete(n, doneNote(task))
	n.drop(sinceNote(task, ""))
}

func (n notes) restartJob() {
	for _, prefix := range []string{runNote(""), seenNote(""), doneNote(""), "since/"} {
		n.drop(prefix)
	}
}
