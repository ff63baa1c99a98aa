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
	// ConfigMapName is the name of the ConfigMap that holds the entries.
	ConfigMapName = "load-moves"
	// dataKey includes the format's version, so that a later format can be stored beside it.
	dataKey = "v1.json"
	// maxEntries bounds each of the lists, which keeps the ConfigMap below its limit of 1 MiB.
	maxEntries = 800
)

// entries are what the plugin must remember across restarts.
type entries struct {
	// Evictions are in the order in which their moves started.
	Evictions []evictionRecord `json:"reliefs,omitempty"`
	Workloads []workload       `json:"workloads,omitempty"`
	Streaks   []streak         `json:"streaks,omitempty"`
}

// evictionRecord is an eviction that is kept for as long as nodeBackoff or podBackoff applies to it.
type evictionRecord struct {
	Time metav1.Time `json:"time"`
	Pod  types.UID   `json:"pod"`
	From string      `json:"from"`
	// To is the planned node, and later that of the replacement.
	To          string            `json:"to"`
	Usage       loadwatcher.Usage `json:"usage,omitzero"`
	Replacement types.UID         `json:"replacement,omitempty"`
}

// workload is the record of a workload that has failed moves or a move in flight. It never has more than one in flight.
type workload struct {
	v1alpha1.WorkloadMoves
	// Youngest is the creation time of the workload's newest pod before the move, and Peers are the pods created in that
	// second. Any other pod created then or later is new. Both come from the API server, so our own clock does not matter.
	Youngest metav1.Time `json:"youngest,omitzero"`
	Peers    []types.UID `json:"peers,omitempty"`
}

// evictionOf returns the eviction of a record's move in flight, or an empty one that is not stored.
func (e entries) evictionOf(record v1alpha1.WorkloadMoves) *evictionRecord {
	if i := slices.IndexFunc(e.Evictions, func(r evictionRecord) bool { return len(record.InFlight) > 0 && r.Pod == record.InFlight[0].UID }); i >= 0 {
		return &e.Evictions[i]
	}
	return &evictionRecord{}
}

// ConfigMapStore keeps the entries in a ConfigMap. Only the leader writes it, so the store trusts its own copy
// until a write fails. It is not safe for concurrent use.
type ConfigMapStore struct {
	client    coreclient.ConfigMapInterface
	namespace string
	dryRun    bool
	// stored is nil when the ConfigMap must be read again.
	stored  *corev1.ConfigMap
	entries entries
}

// OpenConfigMapStore fails if the ConfigMap is missing and cannot be created. A dry run creates none.
func OpenConfigMapStore(ctx context.Context, client coreclient.ConfigMapsGetter, namespace string, dryRun bool) (*ConfigMapStore, error) {
	s := &ConfigMapStore{client: client.ConfigMaps(namespace), namespace: namespace, dryRun: dryRun}
	stored, err := s.fetch(ctx)
	if err == nil {
		_ = s.decode(stored) // Each pass reports the error. Contents that cannot be read stop only the moves for load.
	}
	return s, err
}

// Records returns the record of each workload.
func (s *ConfigMapStore) Records() []v1alpha1.WorkloadMoves {
	var records []v1alpha1.WorkloadMoves
	for _, w := range s.entries.Workloads {
		records = append(records, w.WorkloadMoves)
	}
	return records
}

// workload returns the stored entry of a workload, or an empty one.
func (s *ConfigMapStore) workload(uid types.UID) workload {
	if i := slices.IndexFunc(s.entries.Workloads, func(w workload) bool { return w.UID == uid }); i >= 0 {
		return s.entries.Workloads[i]
	}
	return workload{}
}

// refresh reads the ConfigMap again if the copy may be out of date. Each pass calls it first.
func (s *ConfigMapStore) refresh(ctx context.Context) error {
	if s.stored != nil && !s.dryRun {
		return nil
	}
	stored, err := s.fetch(ctx)
	if err != nil {
		return err
	}
	return s.decode(stored)
}

func (s *ConfigMapStore) fetch(ctx context.Context) (*corev1.ConfigMap, error) {
	stored, err := s.client.Get(ctx, ConfigMapName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		stored, err = (&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: ConfigMapName}}), nil
		if !s.dryRun {
			stored, err = s.client.Create(ctx, stored, metav1.CreateOptions{})
		}
		if err != nil {
			return nil, fmt.Errorf("the record of moves for load needs a ConfigMap: run `kubectl create configmap %s --namespace %s`, or set --namespace: %w", ConfigMapName, s.namespace, err)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading the record of moves for load: %w", err)
	}
	return stored, nil
}

func (s *ConfigMapStore) decode(stored *corev1.ConfigMap) error {
	var read entries
	if text := stored.Data[dataKey]; text != "" {
		if err := json.Unmarshal([]byte(text), &read); err != nil {
			return fmt.Errorf("no pod is moved for load until the key %s of the ConfigMap %s/%s is corrected or removed: %w", dataKey, s.namespace, ConfigMapName, err)
		}
	}
	s.stored, s.entries = stored, read
	return nil
}

// put replaces the entries.
func (s *ConfigMapStore) put(ctx context.Context, next entries) error {
	if equality.Semantic.DeepEqual(next, s.entries) {
		return nil
	}
	if max(len(next.Evictions), len(next.Workloads), len(next.Streaks)) > maxEntries {
		return fmt.Errorf("the record of moves for load is full: %d nodes, or as many workloads, are backing off", maxEntries)
	}
	if s.stored == nil {
		return fmt.Errorf("the ConfigMap %s/%s must first be read again", s.namespace, ConfigMapName)
	}
	text, err := json.Marshal(next)
	if err != nil {
		return err
	}
	object := s.stored.DeepCopy()
	if object.Data == nil {
		object.Data = map[string]string{}
	}
	object.Data[dataKey] = string(text)
	s.stored, err = s.client.Update(ctx, object, metav1.UpdateOptions{})
	if err != nil {
		s.stored = nil
		// The error is not wrapped, because its API status would be mistaken for that of the eviction.
		return fmt.Errorf("recording moves in the ConfigMap %s/%s: %s", s.namespace, ConfigMapName, err.Error())
	}
	s.entries = next
	return nil
}
