package app

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
)

// Loops is a Loop made of several, which run side by side. If one fails, all end.
type Loops []Loop

// Permissions implements [Loop].
func (loops Loops) Permissions() []preflight.Permission {
	var permissions []preflight.Permission
	for _, loop := range loops {
		for _, permission := range loop.Permissions() {
			if !slices.Contains(permissions, permission) {
				permissions = append(permissions, permission)
			}
		}
	}
	return permissions
}

// Run implements [Loop].
func (loops Loops) Run(ctx context.Context) error {
	running, ctx := errgroup.WithContext(ctx)
	for _, loop := range loops {
		running.Go(func() error { return loop.Run(ctx) })
	}
	return running.Wait()
}

// Healthy implements [Loop].
func (loops Loops) Healthy() error {
	var errs []error
	for _, loop := range loops {
		errs = append(errs, loop.Healthy())
	}
	return errors.Join(errs...)
}
