package lease

import (
	"context"
	"math"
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
	leases []*Lease
	cancel context.CancelFunc
	done   chan struct{}
	// known holds the ids that were ours at some time during the request.
	known map[string]bool
}

// wantsBeats reports whether its participant is to keep l alive.
func (l *Lease) wantsBeats() bool { return l.held && !l.request.NoHeartbeat && l.ctx.Err() == nil }

// beatTimeout leaves time for more heartbeats after one that hangs.
func (l *Lease) beatTimeout() time.Duration { return l.granted.span / 4 }

func (p *participant) wakeFor(l *Lease) {
	if !l.wantsBeats() || l.beating || !p.wakeAt.IsZero() && !l.due.Before(p.wakeAt) {
		return
	}
	p.wakeAt = l.due
	if p.timer == nil {
		p.timer = time.AfterFunc(time.Until(l.due), p.beatDue)
	} else {
		p.timer.Reset(time.Until(l.due))
	}
}

// rest stops all work, once no lease is left.
func (p *participant) rest() {
	if p.timer != nil {
		p.timer.Stop()
	}
	if p.batch != nil {
		p.batch.cancel()
	}
	p.timer, p.wakeAt = nil, time.Time{}
}

// beatDue renews the leases whose time has come. It runs on the timer's own
// goroutine, so a slow beat delays no later one.
func (p *participant) beatDue() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	together, alone := p.plan(cancel)
	var beats errgroup.Group
	beats.SetLimit(maxParallelRequests)
	if together != nil {
		beats.Go(func() error { p.beatTogether(ctx, together); return nil })
	}
	for _, l := range alone {
		beats.Go(func() error { p.beatAlone(l); return nil })
	}
	_ = beats.Wait()
}

// plan chooses what to renew now, and sets the timer for the rest.
func (p *participant) plan(cancel context.CancelFunc) (together *batch, alone []*Lease) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wakeAt = time.Time{}
	p.pruneStrays()
	// A lease that is nearly due goes along, so that leases fall into step.
	isDue := func(l *Lease) bool { return time.Until(l.due) <= l.granted.span/24 }

	if shared := p.batchable(); len(shared) > 1 && slices.ContainsFunc(shared, isDue) {
		together = &batch{leases: shared, cancel: cancel, done: make(chan struct{}), known: map[string]bool{}}
		p.batch = together
		for _, l := range shared {
			l.beating = true
		}
	}
	for l := range p.leases {
		if l.wantsBeats() && !l.beating && isDue(l) {
			l.beating, alone = true, append(alone, l)
		}
		p.wakeFor(l)
	}
	return together, alone
}

// batchable returns the leases that the batch route may renew. That route
// extends every lease of the participant by one TTL, so it serves those with
// the shortest TTL, and none while the server may hold one that is to run out.
func (p *participant) batchable() (shortest []*Lease) {
	if p.batch != nil || len(p.strays) > 0 {
		return nil
	}
	ttl := time.Duration(math.MaxInt64)
	for l := range p.leases {
		if l.held && !l.releasing && !l.wantsBeats() {
			return nil
		}
		if l.request.TTL < ttl { // also one that is being released, since that may fail
			ttl, shortest = l.request.TTL, shortest[:0]
		}
		if l.request.TTL == ttl && l.held && !l.releasing && !l.beating {
			shortest = append(shortest, l)
		}
	}
	return shortest
}

func (p *participant) beatAlone(l *Lease) {
	p.mu.Lock()
	timeout := l.beatTimeout()
	p.mu.Unlock()
	ctx, cancel := context.WithTimeout(l.ctx, timeout)
	defer cancel()
	// No caller waits for a heartbeat, so a panic in the transport counts as a failed one.
	var result pipeline.Result
	_ = relay.Catch(func() (err error) {
		result, err = l.beat(ctx, l.pipe.WithoutRetries(), nil)
		return err
	})
	p.beaten(result.RetryAfter, l)
}

func (p *participant) beatTogether(ctx context.Context, b *batch) {
	first := b.leases[0]
	p.mu.Lock()
	timeout := first.beatTimeout()
	p.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	pipe := first.pipe.WithoutRetries()
	req := pipeline.Built(api.NewHeartbeatClaimsRequest(pipe.Server(), api.HeartbeatRequest{TTL: wireTTL(first.request.TTL)}))
	var (
		reply  api.ClaimHeartbeatBatch
		result pipeline.Result
	)
	err := relay.Catch(func() (err error) { // as in beatAlone
		reply, result, err = pipeline.Fetch(ctx, pipe, req, urgent(), func(r *api.ClaimHeartbeatBatch) bool { return r.Results != nil })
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
			p.renewed(l, grantOf(result, ack.ExpiresAt, l.request.TTL), ack.QueueDepth)
		} else if err == nil {
			l.Lose() // Guess: a lease that is not listed is lost.
		}
	}
	p.endBatch(b, held, first.request.TTL)
	p.beaten(result.RetryAfter, b.leases...)
}

// endBatch notes leases that nobody here asked for, such as one whose request
// arrived after it was withdrawn, so that they are left to run out.
func (p *participant) endBatch(b *batch, held map[string]api.HeartbeatResult, ttl time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.batch = nil
	close(b.done)
	for l := range p.leases {
		b.known[l.id] = true
	}
	for id := range held {
		if !b.known[id] {
			p.addStray(id, ttl)
		}
	}
}

// beaten puts leases back on the schedule. One that was not renewed is tried again soon.
func (p *participant) beaten(retryAfter time.Duration, leases ...*Lease) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for _, l := range leases {
		// Waiting as long as the server asks is pointless if the lease ends first.
		wait := max(l.granted.span/16, min(retryAfter, l.granted.trustedUntil().Sub(now)/2))
		if soon := now.Add(wait); l.due.Before(soon) {
			l.due = soon
		}
		l.beating = false
		p.wakeFor(l)
	}
}
