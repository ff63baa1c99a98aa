package overload

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher"
)

const (
	// JournalName is the name of the ConfigMap that holds the journal.
	JournalName = "load-moves"
	// journalKey has the format's version, so that another can stand beside it.
	journalKey = "v1.json"
	// maxEntries bounds each of the lists, which keeps the ConfigMap below its limit of 1 MiB.
	maxEntries = 800
)

// entries are what the plugin must remember across restarts.
type entries struct {
	// Reliefs are oldest first.
	Reliefs   []relief   `json:"reliefs,omitempty"`
	Workloads []workload `json:"workloads,omitempty"`
	Streaks   []streak   `json:"streaks,omitempty"`
}

// relief is an eviction that still holds back a node or a pod.
type relief struct {
	Time metav1.Time `json:"time"`
	Pod  types.UID   `json:"pod"`
	From string      `json:"from"`
	// To is the planned node, and later that of the replacement.
	To          string            `json:"to"`
	Usage       loadwatcher.Usage `json:"usage,omitzero"`
	Replacement types.UID         `json:"replacement,omitempty"`
}

// workload is one with a move in flight, which is never more than one, or with misses.
type workload struct {
	v1alpha1.WorkloadMoves
	Namespace string `json:"namespace"`
	// Youngest is when the latest of its pods was created before that move, and Peers are those created in that
	// very second. Every other pod of that age or less is new. So our own clock does not matter.
	Youngest metav1.Time `json:"youngest,omitzero"`
	Peers    []types.UID `json:"peers,omitempty"`
}

func (e entries) clone() entries {
	return entries{slices.Clone(e.Reliefs), slices.Clone(e.Workloads), slices.Clone(e.Streaks)}
}

// Journal keeps the entries in a ConfigMap. Only the leader writes it, so it trusts its own copy until a write fails.
// One pass uses it at a time.
type Journal struct {
	client    coreclient.ConfigMapInterface
	namespace string
	dryRun    bool
	// stored is nil when the ConfigMap must be read again.
	stored  *corev1.ConfigMap
	entries entries
}

// OpenJournal fails if the ConfigMap is missing and cannot be created. A dry run creates none.
func OpenJournal(ctx context.Context, client coreclient.ConfigMapsGetter, namespace string, dryRun bool) (*Journal, error) {
	j := &Journal{client: client.ConfigMaps(namespace), namespace: namespace, dryRun: dryRun}
	stored, err := j.fetch(ctx)
	if err == nil {
		_ = j.decode(stored) // Each pass reports it. Contents that cannot be read stop only the moves for load.
	}
	return j, err
}

// Records returns those of the workloads.
func (j *Journal) Records() []v1alpha1.WorkloadMoves {
	var records []v1alpha1.WorkloadMoves
	for _, w := range j.entries.Workloads {
		records = append(records, w.WorkloadMoves)
	}
	return records
}

// refresh comes before a pass reads the entries.
func (j *Journal) refresh(ctx context.Context) error {
	if j.stored != nil && !j.dryRun {
		return nil
	}
	stored, err := j.fetch(ctx)
	if err != nil {
		return err
	}
	return j.decode(stored)
}

func (j *Journal) fetch(ctx context.Context) (*corev1.ConfigMap, error) {
	stored, err := j.client.Get(ctx, JournalName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		stored, err = (&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: JournalName}}), nil
		if !j.dryRun {
			stored, err = j.client.Create(ctx, stored, metav1.CreateOptions{})
		}
		if err != nil {
			return nil, fmt.Errorf("the record of moves for load needs a ConfigMap: run `kubectl create configmap %s --namespace %s`, or set --namespace: %w", JournalName, j.namespace, err)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading the record of moves for load: %w", err)
	}
	return stored, nil
}

func (j *Journal) decode(stored *corev1.ConfigMap) error {
	var read entries
	if text := stored.Data[journalKey]; text != "" {
		if err := json.Unmarshal([]byte(text), &read); err != nil {
			return fmt.Errorf("no pod is moved for load until the key %s of the ConfigMap %s/%s is corrected or removed: %w", journalKey, j.namespace, JournalName, err)
		}
	}
	j.stored, j.entries = stored, read
	return nil
}

// put replaces the entries.
func (j *Journal) put(ctx context.Context, next entries) error {
	if equality.Semantic.DeepEqual(next, j.entries) {
		return nil
	}
	if max(len(next.Reliefs), len(next.Workloads), len(next.Streaks)) > maxEntries {
		return fmt.Errorf("the record of moves for load is full: %d nodes, or as many workloads, are backing off", maxEntries)
	}
	if j.stored == nil {
		return fmt.Errorf("the ConfigMap %s/%s must first be read again", j.namespace, JournalName)
	}
	text, err := json.Marshal(next)
	if err != nil {
		return err
	}
	object := j.stored.DeepCopy()
	if object.Data == nil {
		object.Data = map[string]string{}
	}
	object.Data[journalKey] = string(text)
	j.stored, err = j.client.Update(ctx, object, metav1.UpdateOptions{})
	if err != nil {
		j.stored = nil
		// The cause is text only. Its status would be mistaken for that of the eviction.
		return fmt.Errorf("recording moves in the ConfigMap %s/%s: %s", j.namespace, JournalName, err.Error())
	}
	j.entries = next
	return nil
}
