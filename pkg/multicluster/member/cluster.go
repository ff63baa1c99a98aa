// Package member watches a member cluster, and tells whether a pod of the host cluster would run there.
// Queries never wait for the network: a member cluster that cannot be watched rejects all pods.
package member

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/apis/config"
)

// State is the state of the connection to a member cluster. Only a Ready cluster takes pods.
type State string

// The states.
const (
	Syncing      State = "syncing"
	Ready        State = "ready"
	Unreachable  State = "unreachable"
	Unauthorized State = "unauthorized"
	NoKubeconfig State = "no_kubeconfig"
)

// refreshInterval is how often the kubeconfig is reread, and a failed connection is retried.
const refreshInterval = 2 * time.Second

// Cluster is a member cluster behind virtual nodes. It is safe for concurrent use.
type Cluster struct {
	settings config.MemberCluster
	// tried is closed when the first attempt to connect has ended.
	tried chan struct{}

	// Only the goroutine of Watch uses these.
	credentials *credentials
	lastLogged  map[string]time.Time

	mu        sync.Mutex // guards the fields below
	state     State
	session   *session // nil unless the state is Ready
	listeners []func()
}

// Name returns the name for messages.
func (c *Cluster) Name() string { return c.settings.Name }

// State returns the present state.
func (c *Cluster) State() State {
	state, _ := c.current()
	return state
}

// Tried returns a channel that is closed when the first attempt to connect has succeeded or failed.
func (c *Cluster) Tried() <-chan struct{} { return c.tried }

// OnChange registers a listener for changes of the state, or of anything that decides whether a pod fits. The listener must not block.
func (c *Cluster) OnChange(changed func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners = append(c.listeners, changed)
}

// Watch returns a member cluster in the state Syncing at once, and watches it until the context ends.
func Watch(ctx context.Context, settings config.MemberCluster) *Cluster {
	c := &Cluster{settings: settings, lastLogged: map[string]time.Time{}, tried: make(chan struct{}), state: Syncing}
	ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithValues("memberCluster", c.Name()))
	publish(c.Name(), Syncing)
	markTried := sync.OnceFunc(func() { close(c.tried) })
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		c.refresh(ctx)
		markTried()
	}, refreshInterval)
	return c
}

// refresh opens a session if there is none, or if the credentials have changed. The old session serves until the
// new one has synced, and stays if the new one fails, so rotating credentials never causes a rejection.
func (c *Cluster) refresh(ctx context.Context) {
	switch fresh, err := readCredentials(c.settings); {
	case err == nil:
		c.credentials = fresh
	case c.credentials != nil:
		c.logThrottled(ctx, err, "Keeping the member cluster's last good kubeconfig")
	default:
		c.logThrottled(ctx, err, "The member cluster takes no pods until its kubeconfig can be used")
		c.replace(nil, nil, NoKubeconfig)
		return
	}
	_, old := c.current()
	if old != nil && old.digest == c.credentials.digest {
		return
	}
	next, err := open(ctx, c.credentials, c.notify)
	if err != nil {
		if ctx.Err() == nil {
			c.logThrottled(ctx, redact(err), "Cannot watch the member cluster")
			c.replace(nil, nil, stateAfter(err))
		}
		return
	}
	klog.FromContext(ctx).Info("Watching the member cluster", "rotated", old != nil)
	clear(c.lastLogged)
	if !c.replace(old, next, Ready) {
		c.replace(nil, next, Ready) // The old session has ended in the meantime.
	}
	if old != nil {
		old.end(nil)
	}
	context.AfterFunc(next.ctx, func() {
		if cause := context.Cause(next.ctx); ctx.Err() == nil && c.replace(next, nil, stateAfter(cause)) {
			klog.FromContext(ctx).Error(redact(cause), "Lost the member cluster; it takes no pods")
		}
	})
}

func stateAfter(err error) State {
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return Unauthorized
	}
	return Unreachable
}

// logThrottled logs each message at most once a minute.
func (c *Cluster) logThrottled(ctx context.Context, err error, message string) {
	if time.Since(c.lastLogged[message]) >= time.Minute {
		c.lastLogged[message] = time.Now()
		klog.FromContext(ctx).Error(err, message)
	}
}

// replace sets the session and the state if the current session is still old, and tells whether it was.
func (c *Cluster) replace(old, next *session, state State) bool {
	c.mu.Lock()
	current := c.session == old
	changed := current && (c.session != next || c.state != state)
	if changed {
		c.session, c.state = next, state
		publish(c.Name(), state)
	}
	c.mu.Unlock()
	if changed {
		c.notify()
	}
	return current
}

func (c *Cluster) current() (State, *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state, c.session
}

func (c *Cluster) notify() {
	c.mu.Lock()
	listeners := c.listeners
	c.mu.Unlock()
	for _, changed := range listeners {
		changed()
	}
}
