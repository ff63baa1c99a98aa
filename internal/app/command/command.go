// Package command has the start-up code that all our binaries share. Unlike package
// app, it links no API server code, so that the node agent stays small.
package command

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/logs/json/register" // --logging-format=json
)

const (
	// DefaultNamespace is where our components run.
	DefaultNamespace = "super-scheduling"
	// ControllerName is the controller's name in logs and events, and that of its lease.
	ControllerName = "super-scheduling-controller"
)

// Main runs a command and exits. An error is printed as plain text, for a person to read.
func Main(cmd *cobra.Command) {
	if err := cli.RunNoErrOutput(cmd); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

// Connection loads a kubeconfig. If none is given, it uses the pod's service account.
func Connection(master, kubeconfig string) (*rest.Config, error) {
	if master != "" || kubeconfig != "" {
		connection, err := clientcmd.BuildConfigFromFlags(master, kubeconfig)
		if err != nil {
			return nil, fmt.Errorf("loading the kubeconfig: %w", err)
		}
		return connection, nil
	}
	connection, err := rest.InClusterConfig()
	if errors.Is(err, rest.ErrNotInCluster) {
		return nil, errors.New("outside a pod, give --kubeconfig; $KUBECONFIG is not read")
	}
	return connection, err
}

// Cleanup returns a subcommand that undoes something in a cluster after an uninstall.
func Cleanup(use, short string, run func(*cobra.Command, *rest.Config) error) *cobra.Command {
	var kubeconfig string
	cmd := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			connection, err := Connection("", kubeconfig)
			if err != nil {
				return err
			}
			connection.QPS, connection.Burst = 500, 500
			return run(cmd, connection)
		},
	}
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "Path to a kubeconfig. In a pod, omit it to use the service account.")
	return cmd
}
