// Package framework is the one place where our plugins rely on behaviour that kube-scheduler's framework does not document.
// Each such reliance has a test in contract_test.go, which runs Kubernetes' own scheduler and fails when that changes.
package framework
