package surewrite

import (
	"errors"
	"fmt"
	"time"

	"github.com/surewrite/surewrite/internal/outcome"
)

// Outcome is what became of a write: "applied", "not applied", "partly applied"
// or "unknown". Each client has constants for them, and an OutcomeOf function.
type Outcome string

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

	private //nolint:unused // reached through outcome.StateOf
}

// private is an alias so that the embedded field has an unexported name.
type private = outcome.Private //nolint:unused // as above

// CanResume reports whether the same call under the same key is still safe.
func (e *UnknownOutcomeError) CanResume() bool { return time.Now().Before(e.ResumeBefore) }

// Error says what happened and how to go on.
func (e *UnknownOutcomeError) Error() string {
	advice := "check whether the write was applied before you send it again"
	switch own := outcome.StateOf(e).Advice; {
	case own != "":
		advice = own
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
	_, ours := target.(*outcome.Sentinel)                                    //nolint:errorlint // Is compares shallowly
	return target == outcome.ErrUnknown || !ours && errors.Is(e.Err, target) //nolint:errorlint // as above
}

// As finds target in the cause, such as the client's *Error for the last attempt.
func (e *UnknownOutcomeError) As(target any) bool { return errors.As(e.Err, target) }
