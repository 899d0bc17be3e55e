package pipeline

import (
	"errors"
	"fmt"
	"time"
)

// sentinel marks the errors that tell a caller what became of a write.
type sentinel struct{ text string }

func (s *sentinel) Error() string { return s.text }

// NewSentinel returns an error for errors.Is that an unknown outcome never matches.
func NewSentinel(text string) error { return &sentinel{text} }

// The sentinels that both APIs export.
var (
	ErrOutcomeUnknown = NewSentinel("outcome unknown")
	ErrKeyReused      = NewSentinel("the idempotency key belongs to another request")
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

	runs   int         // how often the write may have run
	pin    *Credential // the one API key under which a repeat is known to be safe
	advice string      // how to go on, where the route has its own way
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

// Doubt grades the reasons to think that a write may have been applied.
type Doubt int

const (
	// NoDoubt means that nothing was applied.
	NoDoubt Doubt = iota
	// EarlierCall means that the call resumes one whose outcome was unknown.
	EarlierCall
	// KeyBusy means that the server is occupied with the key: an earlier run
	// of the same call may be at work.
	KeyBusy
	// MayHaveRun means that an attempt of this call may have been applied.
	MayHaveRun
	// Accepted means that the server took the write and has yet to confirm it.
	Accepted
)

// Verdict is what a failed attempt means for its call.
type Verdict struct {
	// Err is what the caller sees if the call ends here.
	Err error
	// Resend allows another attempt, after at least RetryAfter.
	Resend     bool
	RetryAfter time.Duration
	// Confirms asks for one more attempt at once, outside the retry policy, to
	// confirm what the policy has just found out.
	Confirms bool
	// Expired says that the credential ran out, and a renewed one may do.
	Expired bool
	// Raises is the doubt that this attempt leaves.
	Raises Doubt
	// Settles is the highest earlier doubt that this attempt disproves.
	Settles Doubt
	// KeySpent says that repeating the call under its key is no way to go on.
	KeySpent bool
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
