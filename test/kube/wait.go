package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

type finalError struct{ error }

// Final marks an error that waiting cannot cure.
func Final(err error) error { return finalError{err} }

// Eventually polls until check returns nil. If it never does, its last complaint is the error.
// It slows down as it waits, since the cluster needs the CPU more than we do.
func Eventually(ctx context.Context, timeout time.Duration, check func() error) error {
	for start := time.Now(); ; {
		err := check()
		switch waited := time.Since(start); {
		case err == nil || errors.As(err, &finalError{}):
			return err
		case waited > timeout:
			return fmt.Errorf("after %s: %w", timeout, err)
		default:
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(min(50*time.Millisecond+waited/8, 500*time.Millisecond)):
			}
		}
	}
}

// untilNoConflict stands in for retry.RetryOnConflict, which returns nil if the first request times out.
func untilNoConflict(write func() error) (err error) {
	for range 100 {
		err = write()
		if !apierrors.IsConflict(err) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return err
}
