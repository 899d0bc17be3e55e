package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/surewrite/surewrite/internal/outcome"
)

// Foreign is for an error of the caller's own, such as one from a callback,
// that ends a call. If it came from another call, that call's outcome must not
// be taken for this one's. Any other error is returned as it is.
func Foreign(err error) error {
	if !slices.ContainsFunc(outcomeSentinels, func(target error) bool { return errors.Is(err, target) }) {
		return err
	}
	return foreign{err}
}

type foreign struct{ error }

func (e foreign) Is(target error) bool {
	ours, _ := target.(*outcome.Sentinel) //nolint:errorlint // Is compares shallowly
	return (ours == nil || !ours.StatesOutcome) && errors.Is(e.error, target)
}

func (e foreign) As(target any) bool { return apart(e).As(target) }

// ContextError is nil while ctx lives, and then matches both its error and its cause.
func ContextError(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	cause := context.Cause(ctx)
	switch _, bare := cause.(*outcome.Sentinel); { //nolint:errorlint // identity, here and below
	case cause == err: //nolint:errorlint
		return err
	case bare: // as when a claim is lost
		return fmt.Errorf("%w: %w", err, Foreign(cause))
	}
	return fmt.Errorf("%w: %w", err, foreignCause{apart{cause}})
}

// foreignCause is why a context ended. A group of goroutines ends its context
// with the error of the first that fails, so the cause may be another call's
// refusal, and "not found" would then be said of the wrong row.
type foreignCause struct{ apart }

func (e foreignCause) As(target any) bool {
	_, refusal := errors.AsType[interface {
		error
		Retryable() bool
	}](e.error)
	return !refusal && e.apart.As(target)
}
