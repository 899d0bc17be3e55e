package ablo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const (
	// acquireGrace lets a request that is on its way land before the next one follows it.
	acquireGrace = time.Second
	// withdrawTimeout bounds the clean-up after a wait that failed.
	withdrawTimeout = 3 * time.Second
	// promotionGrace is how long a withdrawal looks for a ticket that is between line and lease.
	promotionGrace = time.Second
	// maxLostPlaces ends a wait that cannot keep a place or a grant alive.
	maxLostPlaces = 20
)

// errPlaceLost sends a waiter to the back of the server's line.
var errPlaceLost = errors.New("the place in line was lost")

// heldBy marks a context as being inside a claim.
type heldBy struct {
	holder *holder
	row    rowKey
}

// waiter is one call's way to a lease: through the local line, then the server's.
type waiter struct {
	claimOptions
	*lease
	position int // the last one reported
	blocker  api.ClaimAcquire
	snapshot *api.ClaimSnapshot // the row as read after a grant from the line
	// queued says that the server is known to have the ticket, and asked that it may.
	queued, asked bool
}

// acquire returns a held lease and, if the server sent it along, the row.
func (c *Client) acquire(ctx context.Context, model, id string, o claimOptions) (*lease, *api.ClaimSnapshot, error) {
	if err := cmp.Or(pipeline.CheckSegment("model name", model), pipeline.CheckSegment("row id", id)); err != nil {
		return nil, nil, invalid(err)
	}
	if err := pipeline.ContextError(ctx); err != nil {
		return nil, nil, prefixed(err)
	}
	if err := c.checkExclusion(ctx); err != nil {
		return nil, nil, err
	}
	mark := heldBy{c.holder(), keyOf(model, id)}
	if outer, ok := ctx.Value(mark).(*lease); ok && outer.ctx.Err() == nil {
		return nil, nil, invalid(fmt.Errorf("%s %q is claimed inside its own claim, and would wait for itself", model, id))
	}
	turn, ahead := mark.holder.lines.join(mark.row, o.onPosition != nil)
	w := &waiter{claimOptions: o, lease: c.newLease(ctx, turn, model, o), position: -1}
	held := false
	defer func() { // also after a panic in the caller's OnPosition
		if !held {
			defer turn.leave() // even if the transport panics
			w.withdraw(ctx)
		}
	}()
	if err := w.awaitTurn(ctx, ahead); err != nil {
		return nil, nil, err
	}
	for losses := 0; ; losses++ {
		w.lease = c.newLease(ctx, turn, model, o) // after all that went before it on this row
		if err := w.awaitLateRequests(ctx); err != nil {
			return nil, nil, err
		}
		g, snapshot, err := w.ask(ctx)
		if err == nil {
			turn.setRemote(0)
			inside := context.WithValue(context.WithValue(ctx, mark, w.lease), preferredIdentity{w.holder}, w.identity)
			w.keeper.hold(inside, w.lease, g)
			held = true
			return w.lease, snapshot, nil
		}
		if !errors.Is(err, errPlaceLost) {
			return nil, nil, err
		}
		if losses == maxLostPlaces {
			return nil, nil, fmt.Errorf("ablo: claim %s %q: %w, again and again: is the TTL (%v) too short for this network?", model, id, err, o.ttl)
		}
		w.queued = false
		w.withdraw(ctx)
	}
}

// awaitTurn waits behind the other goroutines of this client.
func (w *waiter) awaitTurn(ctx context.Context, ahead int) error {
	if ahead == 0 {
		return nil
	}
	if w.noWait {
		return w.refusal(CodeEntityClaimed, "is held or awaited by another goroutine of this client")
	}
	if err := w.enterLine(ahead - 1); err != nil {
		return err
	}
	ctx, cancel := w.bounded(ctx)
	defer cancel()
	for {
		select {
		case <-w.turn.front:
			return nil
		case position := <-w.turn.moved:
			w.report(position)
		case <-ctx.Done():
			return w.stopped(ctx)
		}
	}
}

// awaitLateRequests keeps an exclusive key off a row that its earlier requests could yet reach.
func (w *waiter) awaitLateRequests(ctx context.Context) error {
	wait := w.holder.identities.ownUnsureFor(w.turn.row)
	switch {
	case w.identity != nil || wait <= 0:
		return nil
	case w.noWait:
		return w.refusal(CodeEntityClaimed, "has unanswered requests of this client's last claim")
	}
	ctx, cancel := w.bounded(ctx)
	defer cancel()
	if pipeline.Sleep(ctx, wait) != nil {
		return w.stopped(ctx)
	}
	return nil
}

// ask sends the claim, and waits in the server's line if it must.
func (w *waiter) ask(ctx context.Context) (grant, *api.ClaimSnapshot, error) {
	// The id is ours, so that the claim can be withdrawn after a lost reply.
	// Guess: announcing it again keeps the token or the place in line.
	w.id = uuid.NewString()
	if batchDone := w.keeper.track(w.lease); batchDone != nil {
		select {
		case <-batchDone:
		case <-time.After(acquireGrace):
		case <-ctx.Done():
			return grant{}, nil, w.stopped(ctx)
		}
	}
	w.asked = true

	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	waiting, stopWaiting := w.bounded(ctx)
	defer stopWaiting()
	defer context.AfterFunc(waiting, func() {
		_ = pipeline.Sleep(sending, acquireGrace)
		cancel()
	})()
	req := built(api.NewAcquireModelClaimRequest(w.client.pipe.Server(), w.model, w.rowID, api.ClaimRequest{
		ClaimID: w.id, TTL: wireTTL(w.lease.ttl), Queue: !w.noWait, Snapshot: true,
		Target: api.ClaimTarget{Fields: w.fields}, Description: w.description, Meta: w.meta,
	}))
	paced := &options{Options: pipeline.Options{Harmless: true}}
	reply, result, err := fetch(sending, w.client.pipe, req, &paced.Options, func(r *api.ClaimAcquire) bool {
		return pipeline.CheckSegment("", r.ID) == nil && (r.Status == api.ClaimStatusActive || r.Status == api.ClaimStatusQueued)
	})
	w.holder.learnLimit(result)
	switch ids := &w.holder.identities; {
	case !result.Doubted:
	case w.identity != nil:
		ids.doubt(w.identity, w.turn.row, lateRequestLife)
	default:
		w.ownAcquireUnanswered = true
		ids.doubt(&ids.own, w.turn.row, briefDoubt)
	}
	w.asked = result.Attempts > 1 || result.Attempts == 1 && result.Status/100 != 4
	w.queued = reply.Status == api.ClaimStatusQueued
	switch fresh := err != nil || w.keeper.rename(w.lease, reply.ID); {
	case ctx.Err() != nil:
		return grant{}, nil, w.stopped(ctx)
	case errors.Is(err, context.Canceled):
		return grant{}, nil, fmt.Errorf("ablo: claim %s %q: the wait ran out with no answer: %w", w.model, w.rowID, context.DeadlineExceeded)
	case err != nil:
		return grant{}, nil, err
	case !fresh:
		// The server handed back a claim that an earlier release may yet take away.
		return grant{}, nil, errPlaceLost
	case w.queued:
		w.blocker = reply
		g, err := w.awaitGrant(ctx, result.SentAt, positionOf(reply.Position))
		return g, w.snapshot, err
	}
	if w.fence = reply.FenceToken; reply.Claim != nil {
		w.fence, reply.ExpiresAt = cmp.Or(w.fence, reply.Claim.FenceToken), cmp.Or(reply.ExpiresAt, reply.Claim.ExpiresAt)
	}
	g := w.grantFrom(result, reply.ExpiresAt)
	if !time.Now().Before(g.trustedUntil()) {
		return g, nil, errPlaceLost
	}
	return g, reply.Snapshot, nil
}

// withdraw takes back whatever the server may have of this attempt.
func (w *waiter) withdraw(ctx context.Context) {
	gone := !w.asked
	defer func() { // even if the transport panics
		w.asked = false
		w.keeper.drop(w.lease, gone)
	}()
	if w.asked {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
		defer cancel()
		for began := time.Now(); ; {
			released, err := w.sendRelease(ctx)
			if gone = err == nil && (released || !w.queued); gone || err != nil || time.Since(began) >= promotionGrace {
				break
			}
			_ = pipeline.Sleep(ctx, promotionGrace/8) // an ended context fails the next release
		}
	}
}

func positionOf(position *int64) int { return int(*cmp.Or(position, new(int64(0)))) }

func (w *waiter) enterLine(position int) error {
	if w.position < 0 && position > w.maxLine {
		return w.refusal(CodeQueueTooDeep, fmt.Sprintf("has %d waiting, and the limit is %d", position, w.maxLine))
	}
	w.report(position)
	return nil
}

func (w *waiter) report(position int) {
	if position != w.position && w.onPosition != nil {
		w.onPosition(position)
	}
	w.position = position
}

var errWaitedEnough = errors.New("the wait ran out")

// bounded applies MaxWait and WaitWhile.
func (w *waiter) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	limit, stopLimit := w.waitWhile, func() {}
	if !w.giveUp.IsZero() {
		limit, stopLimit = context.WithDeadline(limit, w.giveUp)
	}
	stop := context.AfterFunc(limit, func() { cancel(errWaitedEnough) })
	return ctx, func() { stop(); stopLimit(); cancel(nil) }
}

// stopped says why the wait under ctx ended.
func (w *waiter) stopped(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), errWaitedEnough) {
		return w.refusal(CodeGrantTimeout, "was still held when the wait ran out")
	}
	return fmt.Errorf("ablo: claim %s %q: %w", w.model, w.rowID, pipeline.ContextError(ctx))
}

func (w *waiter) refusal(code, what string) *Error {
	e := errorIn(pipeline.Result{Header: http.Header{}}, code, fmt.Sprintf("%s %q %s", w.model, w.rowID, what))
	e.HeldBy, e.HeldByClaim = cmp.Or(w.blocker.HeldBy, "this client"), w.blocker.HeldByClaim
	return e
}
