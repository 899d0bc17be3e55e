package pipeline

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
)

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
		r.keepTo(new(fixed(authorization, r.config.Credential.identity)))
	}
}

func (r *run) keepTo(pin *Credential) { r.pin, r.Pipeline = pin, r.As(*pin) }

// resumePin takes over the pin of the call that this one resumes.
func (r *run) resumePin() error {
	earlier := r.call.Resumes
	switch {
	case earlier.pin == nil:
	case earlier.pin.Same(r.config.Credential):
		r.keepTo(earlier.pin)
	default:
		return earlier.because(errors.New("nothing was sent, because only a client with the first call's credential source can resume it"))
	}
	return nil
}

// digestOf identifies an API key without revealing it.
func digestOf(authorization string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(authorization)))
}

// checkSameAPIKey holds a resumed call to the API key that first carried the write.
func (r *run) checkSameAPIKey(authorization string) error {
	if earlier := r.call.Resumes; earlier == nil || earlier.pinDigest == "" || earlier.pinDigest == digestOf(authorization) {
		return nil
	}
	return errors.New("nothing was sent, because this client has another API key than the one that carried the write: " + otherKeyAdvice)
}

// pinEnded reports whether the server has stopped taking the pinned key.
func (r *run) pinEnded() bool { return r.pin != nil && r.result.Status == http.StatusUnauthorized }
