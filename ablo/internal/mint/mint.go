// Package mint gives a client a participant of its own. Ablo treats all callers
// of one API key as one participant, and so would grant them all the same claim.
package mint

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const keyLife = time.Hour

// ErrOtherParticipant is a failure that asking again would not cure.
var ErrOtherParticipant = errors.New("the server minted a key for another participant or scope than was asked for")

// Participant returns a credential for a new participant of pipe's
// secret key, with the given scope. advice is for a key that may not mint, and
// granted is told the scope of each new key.
// Guess: a key renewed under the same participant id keeps its claims.
func Participant(pipe *pipeline.Pipeline, scope Scope, advice string, granted func(api.Authority)) pipeline.Credential {
	id := newID(scope.Name)
	return renewing(pipe, scope, advice, granted, func(context.Context) (string, error) { return id, nil })
}

// renewing returns a credential that mints each of its keys for the participant that idOf names.
func renewing(pipe *pipeline.Pipeline, scope Scope, advice string, granted func(api.Authority), idOf func(context.Context) (string, error)) pipeline.Credential {
	var participant atomic.Pointer[string] // set before there is a key
	return pipeline.Renewing(func(ctx context.Context) (string, time.Time, error) {
		id, err := idOf(ctx)
		if err != nil {
			return "", time.Time{}, err
		}
		participant.Store(&id)
		req := pipeline.Built(api.NewMintCapabilityRequest(pipe.Server(), scope.request(id)))
		// A key whose reply was lost is known to nobody, and runs out.
		minted, result, err := pipeline.Fetch(ctx, pipe, req, &pipeline.Options{Harmless: true, Urgent: true}, func(c *api.Capability) bool { return c.Token.Reveal() != "" })
		if err != nil && (result.Status == http.StatusForbidden || result.Status == http.StatusNotFound) {
			err = fmt.Errorf("this key may not mint a participant of the client's own (%s): %w", advice, err)
		}
		if got := minted.Scope.ParticipantID; err == nil && got != "" && got != id {
			err = ErrOtherParticipant
		}
		if lacking := Lacking(minted.Scope, scope.Groups); err == nil && len(lacking) > 0 {
			err = fmt.Errorf("%w: it lacks %.200q; name Operations beside Groups in WithParticipant", ErrOtherParticipant, lacking)
		}
		if err == nil {
			granted(minted.Scope)
		}
		return minted.Token.Reveal(), result.SentAt.Add(Lifetime(result, minted.ExpiresAt, keyLife)), err
	}).OfCaller(func() string { return *participant.Load() })
}

// Lifetime returns how long after its request was sent a grant is sure to
// last: as long as was asked for, unless the server's expiry shows less. The
// expiry is held against the reply's own Date, since the two clocks may disagree.
func Lifetime(result pipeline.Result, expires time.Time, asked time.Duration) time.Duration {
	serverNow, err := http.ParseTime(result.Header.Get("Date"))
	dated := err == nil
	if !dated {
		serverNow = time.Now()
	}
	left := expires.Sub(serverNow)
	// The server takes a moment to answer, but a slow reply must not hide a cap.
	slack := min(time.Since(result.SentAt), time.Second) + time.Millisecond
	// No time left on a fresh grant means that the two times are not from one clock.
	if left <= 0 || left+slack >= asked {
		return asked
	}
	if dated {
		left -= time.Second // Date is rounded down
	}
	return max(left, 0)
}
