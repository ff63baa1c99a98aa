// Package member watches a member cluster, and tells whether a pod of the upper cluster would run there.
// No answer waits for the network: a member that cannot be watched takes no pods.
package member

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/apis/config"
)

// State is how a member stands. Only a ready one takes pods.
type State string

// The states.
const (
	Syncing      State = "syncing"
	Ready        State = "ready"
	Unreachable  State = "unreachable"
	Unauthorized State = "unauthorized"
	NoKubeconfig State = "no_kubeconfig"
)

// refreshInterval is how often the kubeconfig is read, and a member that is not ready is tried.
const refreshInterval = 2 * time.Second

// Member is a cluster behind virtual nodes. It is safe for concurrent use.
type Member struct {
	cluster config.MemberCluster
	// tried is closed when the first attempt to connect has ended.
	tried chan struct{}

	// Only the goroutine of Start uses these.
	credentials *credentials
	complained  map[string]time.Time

	mu        sync.Mutex
	state     State
	session   *session // nil unless it is ready
	listeners []func()
}

// New reads no file and sends no request.
func New(cluster config.MemberCluster) *Member {
	return &Member{cluster: cluster, complained: map[string]time.Time{}, tried: make(chan struct{}), state: Syncing}
}

// Name returns the name for messages.
func (m *Member) Name() string { return m.cluster.Name }

// State returns the present state.
func (m *Member) State() State {
	state, _ := m.current()
	return state
}

// Tried is closed when the member has been ready, or has failed, for the first time.
func (m *Member) Tried() <-chan struct{} { return m.tried }

// OnChange calls a function after each change of the state, or of anything that a fit depends on. It must not block.
func (m *Member) OnChange(changed func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listeners = append(m.listeners, changed)
}

// transit is how long a pod may take to reach the member's scheduler.
const transit = 30 * time.Second

// StuckSince returns since when a pod on one of the member's virtual nodes has had no node in the member.
// If no scheduler has refused it, it may still be on its way, and the time may lie in the future.
func (m *Member) StuckSince(upper *corev1.Pod) (since time.Time, stuck bool) {
	state, s := m.current()
	// The status tells of a start also where the member cannot be asked, or knows the pod by another name.
	if state == Syncing || upper.Status.Phase != corev1.PodPending || upper.Status.StartTime != nil || len(upper.Status.ContainerStatuses) > 0 {
		return since, false
	}
	var there *corev1.Pod
	if s != nil {
		there = s.mirror.counterpart(upper)
	}
	if there != nil && there.Spec.NodeName != "" {
		return since, false
	}
	if refusal := scheduled(there); refusal.Reason == corev1.PodReasonUnschedulable {
		// The member's clock may be behind, and the times are cut to whole seconds.
		return slices.MaxFunc([]time.Time{refusal.LastTransitionTime.Time, upper.CreationTimestamp.Time}, time.Time.Compare).Add(time.Second), true
	}
	return cmp.Or(scheduled(upper).LastTransitionTime, upper.CreationTimestamp).Add(transit), true
}

func scheduled(pod *corev1.Pod) corev1.PodCondition {
	if pod != nil {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled {
				return condition
			}
		}
	}
	return corev1.PodCondition{}
}

// Start watches the member until the context ends. It returns at once.
func (m *Member) Start(ctx context.Context) {
	ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithValues("member", m.Name()))
	publish(m.Name(), Syncing)
	go func() {
		markTried := sync.OnceFunc(func() { close(m.tried) })
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			m.refresh(ctx)
			markTried()
		}, refreshInterval)
	}()
}

// refresh opens a session if there is none, or if the credentials have changed. The old one
// serves until the new has synced, and goes on if that fails, so a rotation refuses no pod.
func (m *Member) refresh(ctx context.Context) {
	switch fresh, err := readCredentials(m.cluster); {
	case err == nil:
		m.credentials = fresh
	case m.credentials != nil:
		m.complain(ctx, err, "Keeping the member's last good kubeconfig")
	default:
		m.complain(ctx, err, "The member takes no pods until its kubeconfig can be used")
		m.replace(nil, nil, NoKubeconfig)
		return
	}
	_, old := m.current()
	if old != nil && old.digest == m.credentials.digest {
		return
	}
	next, err := open(ctx, m.credentials, m.notify)
	if err != nil {
		if ctx.Err() == nil {
			m.complain(ctx, redact(err), "Cannot watch the member")
			m.replace(nil, nil, stateAfter(err))
		}
		return
	}
	klog.FromContext(ctx).Info("Watching the member", "rotated", old != nil)
	clear(m.complained)
	if !m.replace(old, next, Ready) {
		m.replace(nil, next, Ready) // The old one has ended meanwhile.
	}
	if old != nil {
		old.end(nil)
	}
	context.AfterFunc(next.ctx, func() {
		if cause := context.Cause(next.ctx); ctx.Err() == nil && m.replace(next, nil, stateAfter(cause)) {
			klog.FromContext(ctx).Error(redact(cause), "Lost the member; it takes no pods")
		}
	})
}

func stateAfter(err error) State {
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return Unauthorized
	}
	return Unreachable
}

// complain logs a problem that lasts once a minute.
func (m *Member) complain(ctx context.Context, err error, message string) {
	if time.Since(m.complained[message]) >= time.Minute {
		m.complained[message] = time.Now()
		klog.FromContext(ctx).Error(err, message)
	}
}

// replace changes the session and the state, if the session is still the old one.
func (m *Member) replace(old, next *session, state State) bool {
	m.mu.Lock()
	current := m.session == old
	changed := current && (m.session != next || m.state != state)
	if changed {
		m.session, m.state = next, state
		publish(m.Name(), state)
	}
	m.mu.Unlock()
	if changed {
		m.notify()
	}
	return current
}

func (m *Member) current() (State, *session) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state, m.session
}

func (m *Member) notify() {
	m.mu.Lock()
	listeners := m.listeners
	m.mu.Unlock()
	for _, changed := range listeners {
		changed()
	}
}
