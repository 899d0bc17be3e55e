package lease

import (
	"context"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// batch is one heartbeat for all of a participant's leases. Its answer lists
// every lease that the participant has, so it also shows which waits have ended.
type batch struct {
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}
	pipe   *pipeline.Pipeline
	ttl    time.Duration
	span   time.Duration // the shortest time for which one of its leases was last granted
	leases []*Lease      // those that are lost if the answer lacks them
	renews bool          // true for a scheduled heartbeat, false for a waiter's poll
	// dropped has the ids of leases that ended during the request, which the answer may still list.
	dropped map[string]bool
}

func (p *participant) newBatch(ctx context.Context, pipe *pipeline.Pipeline, leases []*Lease) *batch {
	b := &batch{done: make(chan struct{}), pipe: pipe, ttl: p.shortest, span: p.shortest, leases: leases, dropped: map[string]bool{}}
	for _, l := range leases {
		b.span = min(b.span, l.granted.span)
	}
	b.ctx, b.cancel = context.WithTimeout(ctx, beatTimeout(b.span))
	p.batches[b] = struct{}{}
	p.extendedUntil = later(p.extendedUntil, time.Now().Add(b.ttl))
	p.reserveBeats(pipe)
	return b
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (p *participant) sendBatch(b *batch, options *pipeline.Options) pipeline.Result {
	var (
		result pipeline.Result
		held   map[string]api.HeartbeatResult // stays nil if no answer comes
	)
	defer func() { p.endBatch(b, result, held) }()

	req := pipeline.Built(api.NewHeartbeatClaimsRequest(b.pipe.Server(), api.HeartbeatRequest{TTL: wireTTL(b.ttl)}))
	reply, result, err := pipeline.Fetch(b.ctx, b.pipe.WithoutRetries(), req, options, func(r *api.ClaimHeartbeatBatch) bool { return r.Results != nil })
	p.noteAnswer(result, err)
	if err != nil {
		return result
	}
	held = make(map[string]api.HeartbeatResult, len(reply.Results))
	for _, ack := range reply.Results {
		if ack.Status == api.HeartbeatStatusHeld {
			held[ack.ClaimID] = ack
		}
	}
	for _, l := range b.leases {
		if ack, listed := held[l.id]; listed {
			p.renewed(l, grantOf(result, ack.ExpiresAt, b.ttl), ack.QueueDepth)
		} else {
			l.Lose() // Guess: a lease that is not listed is lost.
		}
	}
	return result
}

// endBatch tells waiters of their promotion, and records the orphans that the batch extended.
func (p *participant) endBatch(b *batch, result pipeline.Result, held map[string]api.HeartbeatResult) {
	if b.renews {
		defer p.reschedule(b.ttl, result.RetryAfter, b.leases...)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	b.cancel()
	close(b.done)
	delete(p.batches, b)

	for l := range p.leases {
		if ack, listed := held[l.id]; listed && l.interrupt != nil {
			l.promotion = &promotion{grantOf(result, ack.ExpiresAt, b.ttl), ack.QueueDepth}
			l.interrupt()
		}
		delete(held, l.id)
	}
	mayHaveRun := held == nil && result.Doubted
	for id, s := range p.orphans {
		if _, listed := held[id]; listed || mayHaveRun {
			p.markExtended(s, b.ttl)
		}
	}
	for id := range held {
		// An unknown id may be an acquire that arrived after it was withdrawn, or one whose answer is still on its way.
		if p.orphans[id] == nil && !b.dropped[id] {
			p.markExtended(p.addOrphan(&orphan{id: id, pipe: b.pipe, freeAt: time.Now().Add(b.ttl)}, b.ttl), b.ttl)
		}
	}
}
