// Package agent reports its node's load in a Lease, and can do nothing else.
// It runs on every node, so it links neither the scheduler nor the API server's libraries.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher/sample"
)

// connectTimeout is how long start-up waits for an API server that does not answer.
const connectTimeout = 15 * time.Second

// firstCPUWindow is the time over which the first report measures CPU use.
const firstCPUWindow = 500 * time.Millisecond

// Agent reports for one node.
type Agent struct {
	options *Options
	clock   clock.WithTicker
	reader  *Reader
	clients clients
	// last is the latest attempt to report.
	last atomic.Pointer[attempt]
}

type attempt struct {
	at  time.Time
	err error
}

// New validates the options and returns an agent. It sends no request.
func New(options *Options, connection *rest.Config, clock clock.WithTicker) (*Agent, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	clients, err := newClients(connection)
	return &Agent{options: options, clock: clock, reader: NewReader(options.ProcRoot), clients: clients}, err
}

// Run reports until the context ends. Only the first report must succeed. After a later failure the Lease becomes stale, and the node's state
// becomes unknown.
func (a *Agent) Run(ctx context.Context) error {
	if err := a.start(ctx); err != nil {
		return err
	}
	logger := klog.FromContext(ctx)
	logger.Info("Reporting load", "lease", klog.KRef(a.options.Namespace, sample.LeaseName(a.options.NodeName)), "interval", a.options.Interval)
	ticker := a.clock.NewTicker(a.options.Interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C():
		}
		if err := a.Report(ctx); err != nil && ctx.Err() == nil {
			logger.Error(err, "Could not report the load")
		}
	}
}

func (a *Agent) start(ctx context.Context) error {
	if _, err := a.reader.Read(); err != nil {
		return fmt.Errorf("%w; check --proc-root", err)
	}
	a.clock.Sleep(firstCPUWindow)
	var err error
	_ = wait.PollUntilContextTimeout(ctx, time.Second, connectTimeout, true, func(ctx context.Context) (bool, error) { // Report's error is more useful than a timeout.
		err = a.Report(ctx)
		return err == nil || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsNotFound(err), nil
	})
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("the agent needs create and patch on leases.coordination.k8s.io in namespace %s, for its own node: %w", a.options.Namespace, err)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the namespace %s does not exist: create it, or set --namespace", a.options.Namespace)
	case err != nil:
		return fmt.Errorf("cannot use the API server; check the kubeconfig: %w", err)
	}
	return a.serve(ctx)
}

// Report reads the node's signals and writes them, once.
func (a *Agent) Report(ctx context.Context) error {
	report, err := a.reader.Read()
	if err == nil {
		err = a.write(ctx, report)
	}
	a.last.Store(&attempt{at: a.clock.Now(), err: err})
	recordMetrics(report, err)
	return err
}

func (a *Agent) write(ctx context.Context, report sample.Report) error {
	lease, err := report.Lease(a.options.NodeName, a.clock.Now())
	if a.options.PodName != "" {
		lease.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: a.options.PodName, UID: types.UID(a.options.PodUID)}}
	}
	patch, patchErr := json.Marshal(lease)
	if err := errors.Join(err, patchErr); err != nil {
		return err
	}
	leases := func(request *rest.Request) *rest.Request {
		return request.Namespace(a.options.Namespace).Resource("leases")
	}
	err = leases(a.clients.leases.Patch(types.MergePatchType)).Name(lease.Name).Body(patch).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		err = leases(a.clients.leases.Post()).Body(lease).Do(ctx).Error()
	}
	return err
}

// alive fails only if the loop is stuck, because a restart would not fix a failing report.
func (a *Agent) alive() error {
	if at := a.last.Load().at; a.clock.Since(at) > 2*a.options.Interval+time.Minute {
		return fmt.Errorf("no report has been tried since %s", at.Format(time.RFC3339))
	}
	return nil
}

func (a *Agent) ready() error {
	if a.last.Load().err != nil {
		return errors.New("the last report failed; the log says why")
	}
	return a.alive()
}
