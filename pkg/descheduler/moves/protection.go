package moves

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	evictionutils "sigs.k8s.io/descheduler/pkg/descheduler/evictions/utils"
)

// The annotations with which users tell upstream's descheduler and the node autoscalers what they may evict.
const (
	EvictAnnotation        = "descheduler.alpha.kubernetes.io/evict"
	doNotDisruptAnnotation = "karpenter.sh/do-not-disrupt"
	safeToEvictAnnotation  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	safeVolumesAnnotation  = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
)

// Filters are those of a profile's evictor plugins. Upstream's Evict does not apply them.
type Filters interface {
	Filter(*corev1.Pod) bool
	PreEvictionFilter(*corev1.Pod) bool
}

// Protections are the rules that keep a pod from being evicted, whatever state its workload is in.
type Protections struct {
	Filters
	// Log is the logger that the filters were built with.
	Log *EvictorLog
}

// checkAnnotations blocks the move of a pod that has one of the autoscalers' annotations against evictions.
func checkAnnotations(pod *corev1.Pod, workload string, now time.Time) *BlockReason {
	if pod.Annotations[safeToEvictAnnotation] == "false" {
		return Block(`pods of %s have the annotation %s: "false"; remove it to let them move`, workload, safeToEvictAnnotation)
	}
	if held, left := mustNotBeDisrupted(pod, now); held {
		blocked := Block("pods of %s have the annotation %s; remove it to let them move", workload, doNotDisruptAnnotation)
		blocked.RetryIn = left
		return blocked
	}
	return nil
}

// check returns the first rule that protects a pod, or nil.
func (p Protections) check(pod *corev1.Pod, workload string, now time.Time) *BlockReason {
	if blocked := checkAnnotations(pod, workload, now); blocked != nil {
		return blocked
	}
	candidate := withoutExpendableVolumes(pod)
	p.Log.last = ""
	if p.Filter(candidate) {
		if p.PreEvictionFilter(candidate) {
			return nil
		}
		return Block("DefaultEvictor's nodeFit or namespaceLabelSelector holds pods of %s: %s", workload, p.Log.last)
	}
	rule, lift := p.Log.last, EvictAnnotation
	if rule == "" && evictionutils.HaveNoEvictionAnnotation(pod) {
		rule = "noEvictionPolicy is Mandatory, and they have the annotation " + evictionutils.SoftNoEvictionAnnotationKey
	} else if p.Filter(withoutVolumes(pod, isLocal)) {
		lift = safeToEvictAnnotation + `: "true"`
	}
	return Block("DefaultEvictor protects pods of %s (%s); the annotation %s lifts that", workload, rule, lift)
}

// mustNotBeDisrupted reads Karpenter's annotation, which is "true" or a duration from the pod's start. It also returns the time left.
func mustNotBeDisrupted(pod *corev1.Pod, now time.Time) (bool, time.Duration) {
	value := pod.Annotations[doNotDisruptAnnotation]
	duration, err := time.ParseDuration(value)
	if err != nil || pod.Status.StartTime == nil {
		return value == "true" || duration > 0, 0
	}
	left := pod.Status.StartTime.Add(duration).Sub(now)
	return left > 0, left
}

func isLocal(volume corev1.Volume) bool { return volume.EmptyDir != nil || volume.HostPath != nil }

// withoutExpendableVolumes leaves out the local volumes that cluster-autoscaler's annotations mark as safe to lose.
func withoutExpendableVolumes(pod *corev1.Pod) *corev1.Pod {
	if pod.Annotations[safeToEvictAnnotation] == "true" {
		return withoutVolumes(pod, isLocal)
	}
	list, listed := pod.Annotations[safeVolumesAnnotation]
	if !listed {
		return pod
	}
	names := strings.Split(strings.ReplaceAll(list, " ", ""), ",")
	return withoutVolumes(pod, func(volume corev1.Volume) bool {
		// A volume in memory is no local storage to cluster-autoscaler, so nobody lists one.
		inMemory := volume.EmptyDir != nil && volume.EmptyDir.Medium == corev1.StorageMediumMemory
		return inMemory || (isLocal(volume) && slices.Contains(names, volume.Name))
	})
}

func withoutVolumes(pod *corev1.Pod, drop func(corev1.Volume) bool) *corev1.Pod {
	stripped := *pod
	stripped.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), drop)
	return &stripped
}

// EvictorLog keeps DefaultEvictor's last log message, which is the only place where it says which rule protects a pod.
// It is not safe for concurrent use. Its zero value is ready.
type EvictorLog struct{ last string }

// Context returns the context to build DefaultEvictor with.
func (l *EvictorLog) Context(ctx context.Context) context.Context {
	return klog.NewContext(ctx, logr.New(l))
}

// Info implements [logr.LogSink].
func (l *EvictorLog) Info(_ int, message string, keysAndValues ...any) {
	l.last = message
	for pair := range slices.Chunk(keysAndValues, 2) {
		if checks, ok := pair[len(pair)-1].(string); ok && pair[0] == "checks" {
			l.last = strings.Trim(checks, "[]")
		}
	}
}

// Error implements [logr.LogSink].
func (l *EvictorLog) Error(err error, message string, _ ...any) {
	l.last = fmt.Sprintf("%s: %v", message, err)
}

// Init implements [logr.LogSink].
func (*EvictorLog) Init(logr.RuntimeInfo) {}

// Enabled implements [logr.LogSink].
func (*EvictorLog) Enabled(int) bool { return true }

// WithValues implements [logr.LogSink].
func (l *EvictorLog) WithValues(...any) logr.LogSink { return l }

// WithName implements [logr.LogSink].
func (l *EvictorLog) WithName(string) logr.LogSink { return l }
