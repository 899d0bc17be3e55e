package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Options are the caller's choices for one call that both APIs offer.
type Options struct {
	// Err is the first bad option. It refuses the call before anything is sent.
	Err error
	// Key is the caller's idempotency key. Without one, a keyed route gets a new one.
	Key string
	// Resumes is the unknown outcome of an earlier call that this one repeats.
	Resumes   *UnknownOutcomeError
	RequestID string
	// Harmless treats the request like a read, for a caller that itself
	// cleans up after an attempt that may have run.
	Harmless bool
	// Urgent does not wait behind callers that are pacing themselves.
	Urgent bool
	// Prompt goes before the callers that are pacing themselves, but leaves what [Pipeline.Reserve] keeps.
	Prompt bool
	// Fresh avoids the connections in use, one of which has stopped answering.
	Fresh bool
	// NoResend never repeats an attempt that may have run.
	NoResend bool
	// SettleTime replaces DefaultSettleTime for a write that a [Look] guards.
	SettleTime time.Duration
	// BeforeAttempt, if not nil, is told the outcome of a write should its next attempt go unanswered. An error stops the call.
	BeforeAttempt func(ifLost *UnknownOutcomeError) error
	// Capture, if not nil, is told how the call went.
	Capture func(Result)
}

// Refuse records a bad option, unless err is nil.
func (o *Options) Refuse(err error) { o.Err = cmp.Or(o.Err, err) }

// SetKey sets the caller's idempotency key. A resumed call keeps the key that it had.
func (o *Options) SetKey(key string) {
	if o.Resumes == nil {
		o.Key = key
	} else if key != o.Key {
		o.Refuse(fmt.Errorf("the call resumes one under idempotency key %q and is also given the key %q: pass Resume alone", o.Key, key))
	}
}

// Resume makes the call a repeat of the one that ended in earlier.
func (o *Options) Resume(earlier *UnknownOutcomeError) {
	if earlier == nil {
		o.Refuse(errors.New("the outcome to resume is nil"))
		return
	}
	given := o.Key
	o.Key, o.Resumes = earlier.IdempotencyKey, earlier
	if given != "" {
		o.SetKey(given)
	}
}

// Invalid refuses the call's input. That says nothing of a call that this one resumes, whose outcome stays unknown.
func (o *Options) Invalid(service *Service, err error) error {
	err = fmt.Errorf("%s: %w", service.Name, Invalid(err))
	if o.Resumes != nil {
		return withCause(*o.Resumes, err)
	}
	return err
}

// SetRequestID refuses an id that cannot be a header value.
func (o *Options) SetRequestID(id string) {
	o.RequestID = id
	if id == "" || len(id) > 200 || !isVisibleASCII(id) {
		o.Refuse(fmt.Errorf("the request id %.200q is not 1 to 200 visible ASCII characters", id))
	}
}

// ForSideCall returns the options that also fit a call made on this one's behalf.
func (o *Options) ForSideCall() Options {
	return Options{Err: o.Err, RequestID: o.RequestID, Capture: o.Capture}
}

// Apply runs options over their target, up to the first that fails. A nil option does nothing.
func Apply[T any, O ~func(*T) error](target *T, opts []O) error {
	for _, opt := range opts {
		if opt == nil {
			continue
		}
		if err := opt(target); err != nil {
			return err
		}
	}
	return nil
}
