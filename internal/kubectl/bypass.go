package kubectl

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/terminal"
	"github.com/super-scheduling/super-scheduling/internal/podcache"
	"github.com/super-scheduling/super-scheduling/pkg/controllers/assignment"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

const (
	// gateBindings selects the bindings of the admission policies that gate pods.
	gateBindings = "app.kubernetes.io/name=super-scheduling,app.kubernetes.io/component=gate"
	// admissionLag is longer than the second that an API server takes to stop applying a deleted binding.
	admissionLag = 3 * time.Second
)

func (in *invocation) newBypass() *cobra.Command {
	return &cobra.Command{
		Use:   "bypass",
		Short: "In an emergency, stop gating pods and let every gated pod go",
		Long: "Deletes the bindings of the admission policies that gate pods, and lifts the\n" +
			"gate from every pod in the cluster. It needs none of our components to run.\n" +
			"New pods then ignore their policies, until the chart or the manifests are\n" +
			"applied again.",
		Args:              argCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return in.runOnce(cmd.Context(), bypass) },
	}
}

type bypassReport struct {
	DeletedBindings []string `json:"deletedBindings"`
	LiftedGates     int      `json:"liftedGates"`
}

func bypass(ctx context.Context, s *source.Source) (report, error) {
	r := &bypassReport{DeletedBindings: []string{}}
	api := s.Kube.AdmissionregistrationV1().MutatingAdmissionPolicyBindings()
	bindings, err := api.List(ctx, metav1.ListOptions{LabelSelector: gateBindings})
	if err != nil {
		return nil, fmt.Errorf("looking for the bindings that gate pods: %w", err)
	}
	for _, binding := range bindings.Items {
		if err := api.Delete(ctx, binding.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		r.DeletedBindings = append(r.DeletedBindings, binding.Name)
	}
	// The second sweep catches pods that were gated before every API server saw the deletion.
	for _, pause := range []time.Duration{0, admissionLag} {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		lifted, err := podcache.Sweep(ctx, s.Kube, "spec.nodeName=", assignment.RemoveGate)
		r.LiftedGates += lifted
		if err != nil {
			return nil, fmt.Errorf("new pods are no longer gated, but some gates are left; run this again: %w", err)
		}
	}
	return r, nil
}

func (r *bypassReport) draw(page *terminal.Page) {
	for _, name := range r.DeletedBindings {
		page.Say("", "Deleted the binding %s.", name)
	}
	page.Say("", "Lifted the gate from %s.", placement.Pods(r.LiftedGates))
	page.Say("", "Pods that were assigned keep their domain: delete those that find no node. Scale the descheduler to 0 meanwhile.")
	page.Say("", "New pods now ignore their policies. To end the bypass, run `helm upgrade` or apply the manifests again.")
}
