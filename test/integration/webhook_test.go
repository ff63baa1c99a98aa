package integration

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// webhook serves a real admission webhook for one kind of request in the namespace. Deny returns its message, or none.
// Probe makes such a request for an object named probe, which shows when the webhook is in force.
func (w *world) webhook(operation admissionregistrationv1.OperationType, resource string, deny func(*admissionv1.AdmissionRequest) string, probe func() error) {
	w.Helper()
	var inForce atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		review := &admissionv1.AdmissionReview{}
		if err := json.NewDecoder(request.Body).Decode(review); err != nil {
			http.Error(response, err.Error(), http.StatusBadRequest)
			return
		}
		message := "probe"
		if review.Request.Name == "probe" {
			inForce.Store(true)
		} else {
			message = deny(review.Request)
		}
		// Some webhooks answer as if they had failed.
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: message == "", Result: &metav1.Status{Message: message, Code: http.StatusInternalServerError}}
		_ = json.NewEncoder(response).Encode(review)
	}))
	w.Cleanup(server.Close)
	w.createGlobal(&admissionregistrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: w.namespace},
		Webhooks: []admissionregistrationv1.ValidatingWebhook{{
			Name: "pods.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionregistrationv1.SideEffectClassNoneOnDryRun),
			ClientConfig:      admissionregistrationv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: w.namespace}},
			Rules: []admissionregistrationv1.RuleWithOperations{{
				Operations: []admissionregistrationv1.OperationType{operation},
				Rule:       admissionregistrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}},
			}},
		}},
	})
	w.eventually(func() error {
		if err := probe(); !inForce.Load() {
			return fmt.Errorf("the webhook is not in force: %w", err)
		}
		return nil
	})
}
