// Package integration tests our binaries against a real control plane. Run it with `make test-integration`.
package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// cluster is shared. Scenarios run one at a time, and each leaves it without pods or nodes.
var cluster *localcluster.Cluster

func TestMain(m *testing.M) {
	var err error
	cluster, err = localcluster.Start(context.Background())
	if err == nil {
		err = cluster.GatePods(context.Background(), gatedNamespaces)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	if err := errors.Join(cluster.Failure(), cluster.Stop(), stopMembers()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}
