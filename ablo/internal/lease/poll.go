package lease

import (
	"context"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/mint"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// awaitGrant polls a ticket until it becomes a lease. Each poll is a heartbeat,
// which keeps the place. Promotion is not atomic, so a ticket that seems to be
// gone is given up only when it has not been acknowledged for a whole TTL.
func (w *waiter) awaitGrant(ctx context.Context, acknowledged time.Time, position int) (grant, error) {
	if err := w.enterLine(position); err != nil {
		return grant{}, err
	}
	ctx, cancel := w.bounded(ctx)
	defer cancel()
	var (
		once       = w.pipe.WithoutRetries()
		window     = w.request.TTL
		waits      = pollWaits(position)
		retryAfter time.Duration
	)
	for {
		w.setRemote(w.position + 1)
		// The place must be kept, whatever the budget says.
		keepAlive := max(time.Until(acknowledged.Add(window/3)), window/16)
		w.pause(ctx, max(waits.Next(), retryAfter), keepAlive)
		if ctx.Err() != nil {
			return grant{}, w.stopped(ctx)
		}
		beat, result, err := w.poll(ctx, once, window/4)
		w.table.learnLimit(result)
		retryAfter = result.RetryAfter
		switch {
		case err == nil && beat.Status == api.HeartbeatStatusHeld:
			if g := grantOf(result, beat.ExpiresAt, w.request.TTL); time.Now().Before(g.trustedUntil()) {
				w.queueDepth = beat.QueueDepth
				return g, nil
			}
		case err == nil:
			// Guess: a cap on leases, seen in a ticket's expiry, binds tickets too.
			acknowledged, window = result.SentAt, max(mint.Lifetime(result, time.UnixMilli(beat.ExpiresAt), w.request.TTL), w.request.TTL/10)
			if beat.Position != nil && positionOf(beat.Position) != w.position {
				w.report(positionOf(beat.Position))
				waits = pollWaits(w.position)
			}
		case isFinal(err) && !isGone(err):
			return grant{}, err
		}
		if time.Since(acknowledged) > window {
			return grant{}, errPlaceLost
		}
	}
}

// pollWaits starts short after each move of the line, and stays short only at its head.
func pollWaits(position int) pipeline.Backoff {
	if position <= 0 {
		return pipeline.Backoff{Min: 12 * time.Millisecond, Max: 100 * time.Millisecond}
	}
	steps := time.Duration(min(position, 5))
	return pipeline.Backoff{Min: steps * 100 * time.Millisecond, Max: steps * time.Second}
}

// pause waits for wait and then for the client's polling budget, but no longer than longest.
func (w *waiter) pause(ctx context.Context, wait, longest time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	if pipeline.Sleep(ctx, wait) == nil && w.table.polls.Wait(ctx) != nil {
		<-ctx.Done() // the budget had no room in time
	}
}

// poll beats the ticket and, once it is held, fetches its fence token and the row.
func (w *waiter) poll(ctx context.Context, pipe *pipeline.Pipeline, timeout time.Duration) (api.ClaimHeartbeat, pipeline.Result, error) {
	beating, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// The route that takes the id alone can lose a queued ticket.
	req := pipeline.Built(api.NewHeartbeatModelClaimRequest(pipe.Server(), w.request.Model, w.request.ID,
		api.HeartbeatRequest{ClaimID: w.id, TTL: wireTTL(w.request.TTL)}))
	beat, result, err := pipeline.Fetch(beating, pipe, req, urgent(), isHeartbeat)
	if err != nil || beat.Status == api.HeartbeatStatusQueued {
		return beat, result, err
	}
	reading, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// The row is read meanwhile, to save a round trip. If that fails, it is read again later.
	var read relay.Group
	defer func() { _ = read.Wait() }()
	read.Go(func() error {
		w.snapshot = w.request.ReadRow(reading, pipe, w.request.ID)
		return nil
	})
	state, err := State(reading, pipe, w.id, urgent())
	if err == nil && (beat.Status != api.HeartbeatStatusHeld || state.Status != api.ClaimStatusActive) {
		err = ErrLost
	}
	w.fence = state.FenceToken
	return beat, result, err
}
