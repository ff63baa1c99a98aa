package main

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// measureProfiles schedules the same pods under each profile of the Scheduler object, and then while it switches.
func measureProfiles(ctx context.Context, rounds int) {
	b := newBinder(ctx, 0)
	defer func() { check(b.Stop()) }()
	sized := func(pod *corev1.Pod) *corev1.Pod {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("8Gi")}
		return pod
	}
	profiles := []v1alpha1.SchedulerProfile{v1alpha1.LowNodeUtilization, v1alpha1.HighNodeUtilization, v1alpha1.NoScoring}
	results := make([]bindSeries, len(profiles))
	var switched bindSeries
	for range rounds {
		for i, profile := range profiles {
			check(b.Configure(ctx, v1alpha1.SchedulerSpec{Profile: profile}))
			results[i].add(b.bind(ctx, ourScheduler, b.free, sized))
		}
		switching, stop := context.WithCancel(ctx)
		turn := 0
		go wait.UntilWithContext(switching, func(context.Context) {
			turn++
			check(b.Configure(ctx, v1alpha1.SchedulerSpec{Profile: profiles[turn%len(profiles)]}))
		}, time.Second)
		switched.add(b.bind(ctx, ourScheduler, b.free, sized))
		stop()
		time.Sleep(time.Second)
	}
	for i, profile := range profiles[1:] {
		row(fmt.Sprintf("Binds under the profile %s, against %s", profile, profiles[0]), &results[1+i].rate, &results[0].rate)
	}
	row(fmt.Sprintf("The nodes that %s uses for them, against the same", profiles[1]), &results[1].nodes, &results[0].nodes)
	row("The longest pause between two binds while the profile changes each second, against no change", &switched.pause, &results[0].pause)
}
