package pipeline

import (
	"errors"
	"fmt"
	"time"

	"github.com/surewrite/surewrite/internal/outcome"
)

// resumeMargin keeps a resumed call, retries included, inside the key's window.
const resumeMargin = 15 * time.Minute

// resume starts the run in the doubt of the call that it repeats, if there is one.
func (r *run) resume() error {
	earlier := r.call.Resumes
	if earlier == nil {
		return nil
	}
	if err := CheckResumable(earlier); err != nil {
		return err
	}
	if r.kind == Keyed {
		if err := r.service.CheckKey(earlier.IdempotencyKey); err != nil {
			return r.call.Invalid(r.service, fmt.Errorf("the outcome to resume is not of this call: %w", err))
		}
	}
	if err := r.resumePin(); err != nil {
		return err
	}
	r.doubt, r.result.Doubted, r.result.Runs = EarlierCall, true, max(outcome.StateOf(earlier).Runs, 1)
	return nil
}

// unknown reports a run that ended in doubt, and whether it can be resumed.
func (r *run) unknown(cause error) *UnknownOutcomeError {
	switch {
	case r.kind == Once || r.last.KeySpent || r.call.NoResend:
		return &UnknownOutcomeError{IdempotencyKey: r.result.Key, Err: cause}
	case r.pinEnded():
		unknown := &UnknownOutcomeError{IdempotencyKey: r.result.Key, Err: cause}
		Advise(unknown, endedPinAdvice)
		return unknown
	}
	unknown := r.service.resumable(r.result.Key, r.firstSent, r.call.Resumes, cause)
	state := outcome.StateOf(unknown)
	state.Runs = r.result.Runs
	if r.doubtedAs != "" {
		state.Pin, state.KeyDigest = r.pin, digestOf(r.doubtedAs)
	}
	return unknown
}

// CheckResumable returns a final unknown outcome if repeating the earlier call is not safe.
func CheckResumable(earlier *UnknownOutcomeError) error {
	if earlier.CanResume() {
		return nil
	}
	return &UnknownOutcomeError{
		IdempotencyKey: earlier.IdempotencyKey,
		Err:            errors.New("nothing was sent, because the key no longer makes a repeat safe"),
	}
}

// Resumable reports an unknown outcome that the same call under key can
// settle. A call that resumes another keeps that one's deadline.
func (s *Service) Resumable(key string, firstSent time.Time, resumes *UnknownOutcomeError, cause error) error {
	return s.resumable(key, firstSent, resumes, cause)
}

func (s *Service) resumable(key string, firstSent time.Time, resumes *UnknownOutcomeError, cause error) *UnknownOutcomeError {
	if resumes != nil {
		return withCause(*resumes, cause)
	}
	return &UnknownOutcomeError{IdempotencyKey: key, ResumeBefore: firstSent.Add(s.KeyWindow - resumeMargin), Err: cause}
}
