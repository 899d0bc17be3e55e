package pipeline

import (
	"cmp"
	"crypto/sha256"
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
	r.doubt, r.result.Doubted, r.result.Runs = EarlierCall, true, max(outcome.StateOf(earlier).Runs, 1)
	return nil
}

// unknown reports a run that ended in doubt, and whether it can be resumed.
func (r *run) unknown(cause error) *UnknownOutcomeError {
	if r.kind == Once || r.last.KeySpent || r.call.NoResend {
		return &UnknownOutcomeError{IdempotencyKey: r.result.Key, Err: cause}
	}
	unknown := r.service.resumable(r.result.Key, r.firstSent, r.call.Resumes, cause)
	state := outcome.StateOf(unknown)
	state.Runs = r.result.Runs
	if r.kind == Keyed && r.result.Attempts > 0 {
		state.KeyDigest = digestOf(r.sentAs)
	}
	return unknown
}

// announceAttempt calls the option BeforeAttempt.
func (r *run) announceAttempt() error {
	if r.call.BeforeAttempt == nil {
		return nil
	}
	lost := *r
	lost.doubt, lost.firstSent = MayHaveRun, cmp.Or(r.firstSent, time.Now())
	lost.result.Attempts++
	return r.call.BeforeAttempt(lost.unknown(nil))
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

// digestOf identifies an API key or a caller without revealing it.
func digestOf(caller string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(caller)))
}

// checkSameCaller holds a resumed call to the caller, or the very API key, that first carried the write.
func (r *run) checkSameCaller(authorization string) error {
	if r.call.Resumes == nil {
		return nil
	}
	if digest := outcome.StateOf(r.call.Resumes).KeyDigest; digest == "" || digest == digestOf(r.sentAs) || digest == digestOf(authorization) {
		return nil
	}
	return errors.New("nothing was sent, because this client has another API key than the one that carried the write: " +
		"repeat the call under its idempotency key if both keys are of one participant, and otherwise check first whether it was applied")
}
