package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/surewrite/surewrite"
	"github.com/surewrite/surewrite/internal/outcome"
)

type (
	// UnknownOutcomeError is what a write in doubt ends in.
	UnknownOutcomeError = surewrite.UnknownOutcomeError
	// RetryPolicy bounds the attempts of one call.
	RetryPolicy = surewrite.RetryPolicy
)

// The outcomes that both APIs export.
const (
	Applied       surewrite.Outcome = "applied"
	NotApplied    surewrite.Outcome = "not applied"
	PartlyApplied surewrite.Outcome = "partly applied"
	Unknown       surewrite.Outcome = "unknown"
)

// NewSentinel returns an error for errors.Is that an unknown outcome never matches.
func NewSentinel(text string) error { return &outcome.Sentinel{Text: text} }

// NewOutcomeSentinel is NewSentinel for an error that tells of the fate of a
// write or of its key. [Foreign] hides it.
func NewOutcomeSentinel(text string) error {
	s := &outcome.Sentinel{Text: text, StatesOutcome: true}
	outcomeSentinels = append(outcomeSentinels, s)
	return s
}

// outcomeSentinels is complete once every package has been initialized.
var outcomeSentinels = []error{ErrOutcomeUnknown}

// The sentinels that both APIs export.
var (
	ErrOutcomeUnknown = outcome.ErrUnknown
	ErrInvalid        = NewSentinel("invalid input")
	ErrKeyReused      = NewOutcomeSentinel("the idempotency key belongs to another request")
	ErrNotFound       = NewSentinel("not found")
	ErrRateLimited    = NewSentinel("rate limited")
	ErrReplyTooLarge  = NewSentinel("the reply is too large")
)

// Invalid returns err, which says what is wrong with the caller's input, marked with ErrInvalid.
func Invalid(err error) error { return invalid{err} }

type invalid struct{ error }

func (e invalid) Unwrap() []error { return []error{e.error, ErrInvalid} }

// Advise replaces what e's text says about how to go on.
func Advise(e *UnknownOutcomeError, advice string) { outcome.StateOf(e).Advice = advice }

// withCause returns a copy of e with another cause.
func withCause(e UnknownOutcomeError, cause error) *UnknownOutcomeError {
	e.Err = cause
	return &e
}

// apart wraps a cause whose sentinels must not be taken for the call's outcome.
type apart struct{ error }

// Error gives only the cause of another call's unknown outcome, whose verdict and advice do not hold for this call.
func (e apart) Error() string {
	text := e.error.Error()
	if unknown, ok := errors.AsType[*UnknownOutcomeError](e.error); ok {
		return strings.ReplaceAll(text, unknown.Error(), fmt.Sprint(unknown.Err))
	}
	return text
}

func (e apart) Is(target error) bool {
	_, ours := target.(*outcome.Sentinel) //nolint:errorlint // Is compares shallowly
	return !ours && errors.Is(e.error, target)
}

func (e apart) As(target any) bool {
	_, unknown := target.(**UnknownOutcomeError)
	return !unknown && errors.As(e.error, target)
}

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

func (e foreign) Error() string { return apart(e).Error() }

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
