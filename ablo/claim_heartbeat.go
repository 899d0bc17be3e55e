package ablo

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// maxParallelRequests bounds the heartbeats or releases that go out together.
const maxParallelRequests = 64

// batch is one heartbeat for all of a participant's leases.
type batch struct {
	leases []*lease
	cancel context.CancelFunc
	done   chan struct{}
	// known holds the ids that were ours at some time during the request.
	known map[string]bool
}

// wantsBeats reports whether the keeper is to keep l alive.
func (l *lease) wantsBeats() bool { return l.held && !l.noHeartbeat && l.ctx.Err() == nil }

// beatTimeout leaves time for more heartbeats after one that hangs.
func (l *lease) beatTimeout() time.Duration { return l.granted.span / 4 }

func (k *keeper) wakeFor(l *lease) {
	if !l.wantsBeats() || l.beating || !k.wakeAt.IsZero() && !l.due.Before(k.wakeAt) {
		return
	}
	if k.wakeAt = l.due; k.timer == nil {
		k.timer = time.AfterFunc(time.Until(l.due), k.beatDue)
	} else {
		k.timer.Reset(time.Until(l.due))
	}
}

// rest stops all work, once no lease is left.
func (k *keeper) rest() {
	if k.timer != nil {
		k.timer.Stop()
	}
	if k.batch != nil {
		k.batch.cancel()
	}
	k.timer, k.wakeAt = nil, time.Time{}
}

// beatDue renews the leases whose time has come. It runs on the timer's own
// goroutine, so a slow beat delays no later one.
func (k *keeper) beatDue() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	together, alone := k.plan(cancel)
	var beats errgroup.Group
	beats.SetLimit(maxParallelRequests)
	if together != nil {
		beats.Go(func() error { k.beatTogether(ctx, together); return nil })
	}
	for _, l := range alone {
		beats.Go(func() error { k.beatAlone(l); return nil })
	}
	_ = beats.Wait()
}

// plan chooses what to renew now, and sets the timer for the rest.
func (k *keeper) plan(cancel context.CancelFunc) (together *batch, alone []*lease) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.wakeAt = time.Time{}
	k.pruneStrays()
	// A lease that is nearly due goes along, so that leases fall into step.
	isDue := func(l *lease) bool { return time.Until(l.due) <= l.granted.span/24 }

	if shared := k.batchable(); len(shared) > 1 && slices.ContainsFunc(shared, isDue) {
		together = &batch{leases: shared, cancel: cancel, done: make(chan struct{}), known: map[string]bool{}}
		k.batch = together
		for _, l := range shared {
			l.beating = true
		}
	}
	for l := range k.leases {
		if l.wantsBeats() && !l.beating && isDue(l) {
			l.beating, alone = true, append(alone, l)
		}
		k.wakeFor(l)
	}
	return together, alone
}

// batchable returns the leases that the batch route may renew. That route
// extends every lease of the participant by one TTL, so it serves those with
// the shortest TTL, and none while the server may hold one that is to run out.
func (k *keeper) batchable() (shortest []*lease) {
	if k.batch != nil || len(k.strays) > 0 {
		return nil
	}
	ttl := maxTTL
	for l := range k.leases {
		if l.held && !l.releasing && !l.wantsBeats() {
			return nil
		}
		if l.ttl < ttl { // also one that is being released, since that may fail
			ttl, shortest = l.ttl, shortest[:0]
		}
		if l.ttl == ttl && l.held && !l.releasing && !l.beating {
			shortest = append(shortest, l)
		}
	}
	return shortest
}

func (k *keeper) beatAlone(l *lease) {
	k.mu.Lock()
	timeout := l.beatTimeout()
	k.mu.Unlock()
	ctx, cancel := context.WithTimeout(l.ctx, timeout)
	defer cancel()
	// No caller waits for a heartbeat, so a panic in the transport counts as a failed one.
	err := relay.Catch(func() error { return l.beat(ctx, via(l.client.pipe.WithoutRetries()), nil) })
	k.beaten(err, l)
}

func (k *keeper) beatTogether(ctx context.Context, b *batch) {
	first := b.leases[0]
	k.mu.Lock()
	timeout := first.beatTimeout()
	k.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	c := via(first.client.pipe.WithoutRetries())
	req := built(api.NewHeartbeatClaimsRequest(c.pipe.Server(), api.HeartbeatRequest{TTL: wireTTL(first.ttl)}))
	var (
		reply  api.ClaimHeartbeatBatch
		result pipeline.Result
	)
	err := relay.Catch(func() (err error) { // as in beatAlone
		reply, result, err = leaseCall(ctx, c, req, func(r *api.ClaimHeartbeatBatch) bool { return r.Results != nil })
		return err
	})

	held := make(map[string]api.HeartbeatResult, len(reply.Results))
	for _, ack := range reply.Results {
		if ack.Status == api.HeartbeatStatusHeld {
			held[ack.ClaimID] = ack
		}
	}
	for _, l := range b.leases {
		if ack, ok := held[l.id]; ok {
			k.renew(l, l.grantFrom(result, ack.ExpiresAt), ack.QueueDepth)
		} else if err == nil {
			k.lose(l) // Guess: a lease that is not listed is lost.
		}
	}
	k.endBatch(b, held, first.ttl)
	k.beaten(err, b.leases...)
}

// endBatch notes leases that nobody here asked for, such as one whose request
// arrived after it was withdrawn, so that they are left to run out.
func (k *keeper) endBatch(b *batch, held map[string]api.HeartbeatResult, ttl time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.batch = nil
	close(b.done)
	for l := range k.leases {
		b.known[l.id] = true
	}
	for id := range held {
		if !b.known[id] {
			k.addStray(id, ttl)
		}
	}
}

// beaten puts leases back on the schedule. One that was not renewed is tried again soon.
func (k *keeper) beaten(err error, leases ...*lease) {
	var retryAfter time.Duration
	if refusal, ok := errors.AsType[*Error](err); ok {
		retryAfter = refusal.RetryAfter
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Now()
	for _, l := range leases {
		// Waiting as long as the server asks is pointless if the lease ends first.
		wait := max(l.granted.span/16, min(retryAfter, l.granted.trustedUntil().Sub(now)/2))
		if soon := now.Add(wait); l.due.Before(soon) {
			l.due = soon
		}
		l.beating = false
		k.wakeFor(l)
	}
}
