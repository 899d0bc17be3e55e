package pipeline

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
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

// announceAttempt calls the option BeforeAttempt.
func (r *run) announceAttempt(authorization string) error {
	if r.call.BeforeAttempt == nil {
		return nil
	}
	lost := *r
	lost.doubt, lost.firstSent = MayHaveRun, cmp.Or(r.firstSent, time.Now())
	lost.pinIfInDoubt(authorization)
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

// A server scopes idempotency keys to the caller. A write in doubt that went
// out again as another caller would be applied twice, so where a renewed key
// may be another caller's, such a write stays on the key that first carried it.

const (
	otherKeyAdvice = "repeat the call under its idempotency key if both keys are of one participant, " +
		"and otherwise check first whether it was applied"
	endedPinAdvice = "the API key that carried the write has ended: " + otherKeyAdvice
)

// OfAnyCaller returns c with the warning that its keys may belong to different callers.
func (c Credential) OfAnyCaller() Credential {
	c.anyCaller = true
	return c
}

// pinIfInDoubt keeps the rest of the call on authorization, once that matters.
func (r *run) pinIfInDoubt(authorization string) {
	if r.kind != Keyed || r.doubt == NoDoubt {
		return
	}
	r.doubtedAs = authorization
	if r.config.Credential.anyCaller {
		r.keepTo(&outcome.Pin{Authorization: func() string { return authorization }, Source: r.config.Credential.identity})
	}
}

// keepTo sends every further attempt under the pinned API key.
func (r *run) keepTo(pin *outcome.Pin) {
	r.pin, r.Pipeline = pin, r.As(fixed(pin.Authorization(), pin.Source))
}

// resumePin takes over the pin of the call that this one resumes.
func (r *run) resumePin() error {
	switch pin := outcome.StateOf(r.call.Resumes).Pin; {
	case pin == nil:
	case pin.Source == r.config.Credential.identity:
		r.keepTo(pin)
	default:
		return withCause(*r.call.Resumes, errors.New("nothing was sent, because only a client with the first call's credential source can resume it"))
	}
	return nil
}

// digestOf identifies an API key without revealing it.
func digestOf(authorization string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(authorization)))
}

// checkSameAPIKey holds a resumed call to the API key that first carried the write.
func (r *run) checkSameAPIKey(authorization string) error {
	if r.call.Resumes == nil {
		return nil
	}
	if digest := outcome.StateOf(r.call.Resumes).KeyDigest; digest == "" || digest == digestOf(authorization) {
		return nil
	}
	return errors.New("nothing was sent, because this client has another API key than the one that carried the write: " + otherKeyAdvice)
}

// pinEnded reports whether the server has stopped taking the pinned key.
func (r *run) pinEnded() bool { return r.pin != nil && r.result.Status == http.StatusUnauthorized }
