package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

type finalError struct{ error }

// Final marks an error that waiting cannot cure.
func Final(err error) error { return finalError{err} }

// Eventually polls until check returns nil. If it never does, its last complaint is the error.
func Eventually(ctx context.Context, timeout time.Duration, check func() error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, timeout, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil || errors.As(last, &finalError{}), nil
	})
	switch {
	case err == nil:
		return last
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return fmt.Errorf("after %s: %w", timeout, last)
}
