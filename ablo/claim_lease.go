package ablo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/mint"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// lease is one claim id on the server: first a place in line, then a hold.
type lease struct {
	client   *Client // as the participant that holds it
	holder   *holder
	identity *identity // nil under an exclusive key
	keeper   *keeper
	turn     *turn

	model, rowID string
	id           string
	fence        *int64
	ttl          time.Duration
	noHeartbeat  bool
	onLoss       func() // may be nil

	ownAcquireUnanswered bool // under an exclusive key

	// ctx is set once the lease is held, and ends when it may no longer be.
	ctx context.Context
	end context.CancelCauseFunc

	schedule // guarded by the keeper
}

// grant is the server's word that a lease is held.
type grant struct {
	sentAt time.Time
	span   time.Duration
}

func (l *lease) grantFrom(result pipeline.Result, expiresAt int64) grant {
	return grant{result.SentAt, mint.Lifetime(result, time.UnixMilli(expiresAt), l.ttl)}
}

// trustedUntil leaves a tenth of the lease for clocks that run at different
// rates, and for the work to notice.
func (g grant) trustedUntil() time.Time { return g.sentAt.Add(g.span - g.span/10) }

func wireTTL(ttl time.Duration) string { return fmt.Sprintf("%dms", ttl.Milliseconds()) }

// leaseCall sends a claim request. None leaves an unknown outcome, since the lease is withdrawn or runs out.
func leaseCall[R any](ctx context.Context, c *Client, r request, whole func(*R) bool) (R, pipeline.Result, error) {
	return fetch(ctx, c.pipe, r, &upkeep().Options, whole)
}

func isHeartbeat(beat *api.ClaimHeartbeat) bool { return beat.Status != "" }

// isGone reports whether the server says that it has no such lease for us.
func isGone(err error) bool { return errors.Is(err, ErrClaimLost) || errors.Is(err, ErrNotFound) }

// beat renews a held lease through c, and tells the keeper what it learned.
func (l *lease) beat(ctx context.Context, c *Client, details json.RawMessage) error {
	req := built(api.NewHeartbeatClaimRequest(c.pipe.Server(), l.id, api.HeartbeatRequest{TTL: wireTTL(l.ttl), Details: details}))
	beat, result, err := leaseCall(ctx, c, req, isHeartbeat)
	switch {
	case isGone(err), err == nil && beat.Status != api.HeartbeatStatusHeld:
		l.keeper.lose(l)
		return l.ended()
	case err == nil:
		l.keeper.renew(l, l.grantFrom(result, beat.ExpiresAt), beat.QueueDepth)
	}
	return err
}

// markLost ends the work under the lease. It must come before the row is passed on.
func (l *lease) markLost() {
	if l.end(ErrClaimLost); l.onLoss != nil && errors.Is(context.Cause(l.ctx), ErrClaimLost) {
		l.onLoss()
	}
}

// ended is nil while the lease may be written under, and then matches ErrClaimLost.
func (l *lease) ended() error {
	switch cause := context.Cause(l.ctx); {
	case cause == nil:
		return nil
	case errors.Is(cause, ErrClaimLost):
		return fmt.Errorf("ablo: %s %q: %w", l.model, l.rowID, cause)
	case l.keeper.isReleasing(l):
		return fmt.Errorf("ablo: %s %q: %w: it was released", l.model, l.rowID, ErrClaimLost)
	default:
		return fmt.Errorf("ablo: %s %q: %w: its context ended: %w", l.model, l.rowID, ErrClaimLost, pipeline.ContextError(l.ctx))
	}
}

// release ends a hold, on a context of its own.
func (l *lease) release() error {
	l.keeper.markReleasing(l)
	l.end(nil)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.ctx), min(max(l.ttl, time.Second), 10*time.Second))
	defer cancel()
	err := relay.Catch(func() error { // even after a panic, the row must pass to the next in line
		_, err := l.sendRelease(ctx)
		return err
	})
	l.keeper.drop(l, err == nil)
	l.turn.leave() // only now, or the next goroutine's request could overtake this one
	relay.Raise(err)
	if err != nil {
		return fmt.Errorf("%w (the claim on %s %q will expire within %v)", err, l.model, l.rowID, l.ttl)
	}
	return nil
}

// sendRelease reports whether there was anything to release, or may have been before a retry.
func (l *lease) sendRelease(ctx context.Context) (bool, error) {
	req := built(api.NewReleaseClaimRequest(l.client.pipe.Server(), l.id))
	reply, result, err := leaseCall(ctx, l.client, req, func(*api.ClaimRelease) bool { return true })
	if ids := &l.holder.identities; l.ownAcquireUnanswered && result.Doubted {
		// Arriving late, the pair would displace the key's next claim and then free the row.
		ids.doubt(&ids.own, l.turn.row, min(max(l.ttl, briefDoubt), lateRequestLife))
	}
	if isGone(err) {
		return false, nil
	}
	return reply.Released || err == nil && result.Attempts > 1, err
}
