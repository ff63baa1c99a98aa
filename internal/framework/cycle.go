package framework

import "context"

// CycleID identifies a scheduling cycle or a binding cycle. The zero value is no cycle.
//
// A CycleState cannot do that: a plugin that probes the other filters runs their PreFilter on a state of its own.
type CycleID <-chan struct{}

// CycleOf returns the cycle of the context that a plugin was called with. The scheduler gives each cycle one cancellable context.
func CycleOf(ctx context.Context) CycleID { return ctx.Done() }

// AfterCycle calls a function in a goroutine when the cycle has ended. That is after every outcome, errors
// too, and after the scheduler has put a pod that failed back in its queue.
func AfterCycle(ctx context.Context, f func()) { context.AfterFunc(ctx, f) }
