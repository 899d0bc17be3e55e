package pipeline

import (
	"errors"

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

func (e apart) Is(target error) bool {
	_, ours := target.(*outcome.Sentinel) //nolint:errorlint // Is compares shallowly
	return !ours && errors.Is(e.error, target)
}

func (e apart) As(target any) bool {
	_, unknown := target.(**UnknownOutcomeError)
	return !unknown && errors.As(e.error, target)
}
