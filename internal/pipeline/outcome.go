package pipeline

import (
	"errors"
	"fmt"
	"time"
)

// sentinel marks the errors that tell a caller what became of a write.
type sentinel struct {
	text string
	// statesOutcome is set if it says more than "this call applied nothing".
	statesOutcome bool
}

func (s *sentinel) Error() string { return s.text }

// NewSentinel returns an error for errors.Is that an unknown outcome never matches.
func NewSentinel(text string) error { return &sentinel{text: text} }

// NewOutcomeSentinel is NewSentinel for an error that tells of the fate of a
// write or of its key. [Foreign] hides it.
func NewOutcomeSentinel(text string) error {
	s := &sentinel{text: text, statesOutcome: true}
	outcomeSentinels = append(outcomeSentinels, s)
	return s
}

// outcomeSentinels is complete once every package has been initialized.
var outcomeSentinels []error

// The sentinels that both APIs export.
var (
	ErrOutcomeUnknown = NewOutcomeSentinel("outcome unknown")
	ErrKeyReused      = NewOutcomeSentinel("the idempotency key belongs to another request")
	ErrNotFound       = NewSentinel("not found")
	ErrRateLimited    = NewSentinel("rate limited")
	ErrReplyTooLarge  = NewSentinel("the reply is too large")
)

// UnknownOutcomeError reports a write that may or may not have been applied.
type UnknownOutcomeError struct {
	// IdempotencyKey is the key that every attempt carried, if the route takes one.
	IdempotencyKey string
	// ResumeBefore is the time until which the same call under this key is
	// safe. It is zero if repeating the call is not safe. It counts from this
	// call, or from the one that this call resumed: the client cannot know of
	// an earlier use of the key.
	ResumeBefore time.Time
	// Err is the last cause.
	Err error

	runs      int         // how often the write may have run
	pin       *Credential // the one API key under which a repeat is known to be safe
	pinDigest string      // of the API key that carried the write
	advice    string      // how to go on, where the route has its own way
}

// Advise replaces what e's text says about how to go on.
func Advise(e *UnknownOutcomeError, advice string) { e.advice = advice }

// Error says what happened and how to go on.
func (e *UnknownOutcomeError) Error() string {
	advice := "check whether the write was applied before you send it again"
	switch {
	case e.advice != "":
		advice = e.advice
	case e.ResumeBefore.IsZero():
	case e.IdempotencyKey == "":
		advice = "the call is safe to repeat"
	default:
		advice = fmt.Sprintf("resume the call with idempotency key %q before %s",
			e.IdempotencyKey, e.ResumeBefore.UTC().Format(time.RFC3339))
	}
	return fmt.Sprintf("outcome unknown (%s): %v", advice, e.Err)
}

// Is matches ErrOutcomeUnknown and what the cause matches, except the SDK's
// other sentinels, which would claim to know the outcome. That is why there
// is no Unwrap.
func (e *UnknownOutcomeError) Is(target error) bool {
	return target == ErrOutcomeUnknown || apart{e.Err}.Is(target) //nolint:errorlint // Is compares shallowly
}

// As finds target in the cause.
func (e *UnknownOutcomeError) As(target any) bool { return errors.As(e.Err, target) }

// because returns the same unknown outcome with another cause.
func (e UnknownOutcomeError) because(cause error) *UnknownOutcomeError {
	e.Err = cause
	return &e
}

// apart wraps a cause whose sentinels must not be taken for the call's outcome.
type apart struct{ error }

func (e apart) Is(target error) bool {
	_, ours := target.(*sentinel) //nolint:errorlint // Is compares shallowly
	return !ours && errors.Is(e.error, target)
}

func (e apart) As(target any) bool {
	_, outcome := target.(**UnknownOutcomeError)
	return !outcome && errors.As(e.error, target)
}
