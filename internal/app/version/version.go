// Package version tells which release a binary is.
package version

import (
	"fmt"

	"github.com/spf13/cobra"
	kubeversion "k8s.io/component-base/version"
	"k8s.io/component-base/version/verflag"
)

// Version is our release. The Makefile sets it.
var Version = "unversioned"

// String returns our release and that of the Kubernetes code in it.
func String() string {
	return fmt.Sprintf("super-scheduling %s (Kubernetes %s)", Version, kubeversion.Get().GitVersion)
}

// PrintIfRequested handles Kubernetes' --version flag, and tells whether the command should exit.
func PrintIfRequested(cmd *cobra.Command) bool {
	if cmd.Flags().Lookup("version").Value.String() == string(verflag.VersionTrue) {
		_, _ = fmt.Fprintln(cmd.OutOrStdout(), String())
		return true
	}
	verflag.PrintAndExitIfRequested()
	return false
}
