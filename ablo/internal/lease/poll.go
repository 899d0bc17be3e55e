package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// pollTimePerLease spaces out the batch polls of a participant with many leases, since each answer lists them all.
const pollTimePerLease = 25 * time.Microsecond

// errPlaceRateLimited means that a place in line expired while its heartbeat waited for the rate limit.
var errPlaceRateLimited = fmt.Errorf("%w behind the rate limit", errPlaceLost)

// promotion records that the server has turned a place in line into a lease.
type promotion struct {
	grant
	queueDepth int64
}

// place is what a waiter knows of its place in the server's line.
type place struct {
	acknowledged time.Time     // when the request was sent that last confirmed it
	window       time.Duration // how long it lasts from then
	waits        pipeline.Backoff
	retryAfter   time.Duration
}

// awaitGrant waits until a place in line becomes a lease. Promotion is not
// atomic, so a place that seems to be gone is given up only when it has not been acknowledged for a whole TTL.
func (w *waiter) awaitGrant(ctx context.Context, acknowledged time.Time, position int) (grant, error) {
	if err := w.enterLine(position); err != nil {
		return grant{}, err
	}
	ctx, cancel := w.bounded(ctx)
	defer cancel()
	w.participant.queued.Add(1)
	defer w.participant.queued.Add(-1)

	at := &place{acknowledged: acknowledged, window: w.request.TTL, waits: pollWaits(position)}
	for {
		w.setRemote(w.position + 1)
		promoted, err := w.awaitUpdate(ctx, at)
		if promoted != nil {
			err = w.readGrant(ctx, at)
		}
		switch {
		case ctx.Err() != nil:
			return grant{}, w.stopped(ctx)
		case promoted != nil && err == nil && time.Now().Before(promoted.trustedUntil()):
			w.queueDepth = promoted.queueDepth
			return promoted.grant, nil
		case errors.Is(err, errPlaceRateLimited), isFinal(err) && !isGone(err):
			return grant{}, err
		case time.Since(at.acknowledged) > at.window:
			return grant{}, errPlaceLost
		}
	}
}

// awaitUpdate ends when a batch heartbeat shows the promotion, or after the place has had a heartbeat of its own.
func (w *waiter) awaitUpdate(ctx context.Context, at *place) (promoted *promotion, err error) {
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	w.listen(interrupt)
	defer func() { promoted = cmp.Or(w.listen(nil), promoted) }()

	// The place must be kept, whatever the polling budget says.
	keepAlive := max(time.Until(at.acknowledged.Add(at.window/beatsPerLease)), at.window/16)
	polling, cancel := context.WithTimeout(ctx, keepAlive)
	defer cancel()
	isPoll := w.awaitOwnPoll(polling, max(at.waits.Next(), at.retryAfter))
	if ctx.Err() != nil {
		return nil, nil
	}
	return w.beatPlace(ctx, at, &pipeline.Options{Harmless: true, Prompt: isPoll, Fresh: w.participant.timedOut.Load()})
}

// listen sets the function that a batch heartbeat calls when it finds the waiter promoted. It returns any promotion found so
// far.
func (w *waiter) listen(interrupt func()) (shown *promotion) {
	w.table.mu.Lock()
	defer w.table.mu.Unlock()
	shown = w.promotion
	w.interrupt, w.promotion = interrupt, nil
	return shown
}

// awaitOwnPoll returns when the waiter should ask about its own place, and reports whether the polling budget covers that
// request. While there are several waiters, they take turns to poll for all of them.
func (w *waiter) awaitOwnPoll(ctx context.Context, wait time.Duration) bool {
	p := w.participant
	for p.queued.Load() > 1 && ctx.Err() == nil {
		select {
		case p.pollLock <- struct{}{}:
			if w.pollForAll(ctx) {
				return true
			}
		case <-ctx.Done():
		}
	}
	return w.spendBudget(ctx, wait)
}

// spendBudget waits for wait and then for the client's polling budget. It reports false once ctx has ended.
func (w *waiter) spendBudget(ctx context.Context, wait time.Duration) bool {
	if pipeline.Sleep(ctx, wait) == nil && w.table.polls.Wait(ctx) != nil {
		<-ctx.Done() // the budget has no room in time
	}
	return ctx.Err() == nil
}

// pollForAll sends one batch heartbeat for all waiters, and unlocks pollLock. The answer has no positions, so every third
// time a waiter that reports its position gets true, and polls for itself instead.
func (w *waiter) pollForAll(ctx context.Context) (pollInstead bool) {
	p := w.participant
	defer func() { <-p.pollLock }()
	if p.queued.Load() < 2 || !w.spendBudget(ctx, time.Until(p.nextBatchPoll)) {
		return false
	}
	p.batchPolls++
	if w.request.OnPosition != nil && p.batchPolls%3 == 0 {
		return true
	}
	shared, stop := context.WithCancel(context.Background()) // it serves every waiter, so it has the values of none
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	b := p.newBatchPoll(shared, w.pipe)
	result := p.sendBatch(b, &pipeline.Options{Harmless: true, Prompt: true, Fresh: p.timedOut.Load()})
	w.table.learnLimit(result)
	p.nextBatchPoll = time.Now().Add(max(result.RetryAfter, time.Duration(len(b.leases))*pollTimePerLease))
	return false
}

func (p *participant) newBatchPoll(ctx context.Context, pipe *pipeline.Pipeline) *batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	batched, singles := p.partition()
	return p.newBatch(ctx, pipe, append(batched, singles...))
}

// pollWaits returns the waits between polls, which are longer the further back in line the waiter is.
func pollWaits(position int) pipeline.Backoff {
	if position <= 0 {
		return pipeline.Backoff{Min: 12 * time.Millisecond, Max: 100 * time.Millisecond}
	}
	steps := time.Duration(min(position, 5))
	return pipeline.Backoff{Min: steps * 100 * time.Millisecond, Max: steps * time.Second}
}

// beatPlace renews the place in line, which also shows where it stands.
func (w *waiter) beatPlace(ctx context.Context, at *place, options *pipeline.Options) (*promotion, error) {
	began, r := time.Now(), &w.request
	// The route that takes the id alone can lose a place in line.
	req := pipeline.Built(api.NewHeartbeatModelClaimRequest(w.pipe.Server(), r.Model, r.ID, api.HeartbeatRequest{ClaimID: w.id, TTL: wireTTL(r.TTL)}))
	beat, result, err := pipeline.Fetch(ctx, w.pipe.Once(beatTimeout(at.window)), req, options, isHeartbeat)
	w.participant.noteAnswer(result, err)
	w.table.learnLimit(result)
	at.retryAfter = result.RetryAfter
	switch {
	case isGone(err) && result.SentAt.Sub(began) > at.window/4 && result.SentAt.Sub(at.acknowledged) > at.window:
		return nil, errPlaceRateLimited
	case err != nil:
		return nil, err
	case beat.Status == api.HeartbeatStatusHeld:
		return &promotion{grantOf(result, beat.ExpiresAt, r.TTL), beat.QueueDepth}, nil
	case beat.Status != api.HeartbeatStatusQueued:
		return nil, ErrLost
	}
	// Guess: a cap on leases, seen in the expiry of a place in line, binds places too.
	at.acknowledged, at.window = result.SentAt, max(grantOf(result, beat.ExpiresAt, r.TTL).span, r.TTL/10)
	if beat.Position != nil && positionOf(beat.Position) != w.position {
		w.report(positionOf(beat.Position))
		at.waits = pollWaits(w.position)
	}
	return nil, nil
}

// readGrant fetches the fence token, which heartbeats do not return, and reads the row at the same time.
func (w *waiter) readGrant(ctx context.Context, at *place) error {
	once := w.pipe.Once(beatTimeout(at.window))
	var read relay.Group
	defer func() { _ = read.Wait() }()
	if w.request.ReadRow != nil {
		read.Go(func() error {
			w.snapshot = w.request.ReadRow(ctx, once, w.request.ID)
			return nil
		})
	}
	state, err := State(ctx, once, w.id, promptOptions())
	if err == nil && state.Status != api.ClaimStatusActive {
		return ErrLost
	}
	w.fence = state.FenceToken
	return err
}
