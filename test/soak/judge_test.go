package main

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheJudgeFailsAPodThatStaysGated(t *testing.T) {
	j := newJudge()
	j.podChanged("web", &corev1.Pod{Spec: corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: "ours"}}}})
	if j.stillGated() == nil {
		t.Error("a gated pod passes")
	}
	j.podChanged("web", &corev1.Pod{})
	if err := j.stillGated(); err != nil {
		t.Error(err)
	}
}

func TestTheJudgeFailsTheReplacementOfABoundPod(t *testing.T) {
	j := newJudge()
	j.nodeChanged("node", &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelTopologyZone: "a"}}})
	j.app("").sizes.set(1)
	j.app("").shapes.set(shape{replicas: [zoneCount]int{1}})
	j.podChanged("web", &corev1.Pod{})
	j.noteReplacement("web")
	if err := j.result(); err != nil {
		t.Errorf("replacing a pod that has no node fails: %v", err)
	}
	j.podChanged("web", &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node"}})
	if err := j.result(); err == nil || !strings.Contains(err.Error(), "has removed the bound pods [web]") {
		t.Errorf("got %v", err)
	}
}
