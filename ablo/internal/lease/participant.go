package lease

import (
	"context"
	"maps"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const (
	// lateRequestLife is how long an unanswered request is taken to be on its way. Guess: no longer.
	lateRequestLife = 2 * time.Minute
	// exclusiveLateLife replaces lateRequestLife under an exclusive key, which has no other participant to use meanwhile.
	exclusiveLateLife = 5 * time.Second
)

// participant is one identity on the server. It tracks its leases, and ends
// each one's context before the server could pass the row on.
type participant struct {
	table      *table
	mu         *sync.Mutex          // the table's
	credential *pipeline.Credential // nil for the API key's own
	// class is shared by TTLs within a factor of two, so that one heartbeat suits them all.
	class int

	leases   map[*Lease]struct{} // held, or asked for
	shortest time.Duration       // the shortest TTL among them
	// lateUntil has the rows that an unanswered request may still reach, and until when.
	lateUntil map[rowid.Row]time.Time

	timer    *time.Timer
	wakeAt   time.Time           // zero while the timer is not set
	batches  map[*batch]struct{} // in flight
	timedOut atomic.Bool         // the latest heartbeat got no answer
	// extendedUntil is how far batch heartbeats may have extended every lease.
	extendedUntil time.Time

	orphans          map[string]*orphan
	releasingOrphans bool
	// orphanIDs keeps the ids of orphans even after their release, because a reply in flight may still name one.
	orphanIDs map[string]time.Time

	queued atomic.Int32 // how many leases stand in the server's lines
	// pollLock is held by the one waiter that polls for all of them. It guards batchPolls and nextBatchPoll.
	pollLock      chan struct{}
	batchPolls    int
	nextBatchPoll time.Time
}

func newParticipant(t *table, credential *pipeline.Credential) *participant {
	return &participant{
		table: t, mu: &t.mu, credential: credential, leases: map[*Lease]struct{}{}, lateUntil: map[rowid.Row]time.Time{},
		batches: map[*batch]struct{}{}, orphans: map[string]*orphan{}, orphanIDs: map[string]time.Time{}, pollLock: make(chan struct{}, 1),
	}
}

// expectLate records that an unanswered request may still reach the row within life.
func (p *participant) expectLate(row rowid.Row, life time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Pruning only when the size is a power of two keeps the cost of a call constant.
	if bits.OnesCount(uint(len(p.lateUntil))) == 1 {
		maps.DeleteFunc(p.lateUntil, isPast)
	}
	p.lateUntil[row] = time.Now().Add(life)
}

func isPast[K any](_ K, at time.Time) bool { return time.Now().After(at) }

func (p *participant) lateFor(row rowid.Row) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Until(p.lateUntil[row])
}

// track starts following a lease, before it is asked for. If a batch heartbeat
// that would extend the lease is on its way, it returns a channel for its end.
func (p *participant) track(l *Lease) (batchDone <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.leases) == 0 {
		p.pruneOrphans()
	}
	p.leases[l] = struct{}{}
	l.asking = p
	p.noteTTL(l.request.TTL)
	p.reserveBeats(l.pipe)
	for b := range p.batches {
		if b.ttl >= 2*l.request.TTL {
			return b.done
		}
	}
	return nil
}

// rename adopts the id under which the server knows l. It reports false if that id belonged to an orphan.
func (p *participant) rename(l *Lease, id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, orphan := p.orphanIDs[id]
	l.id = id
	return !orphan
}

// hold starts the lease's context, deadline and heartbeats.
func (p *participant) hold(ctx context.Context, l *Lease, g grant) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.ctx, l.end = context.WithCancelCause(ctx)
	l.held, l.release = true, sync.OnceValue(l.releaseOnce)
	l.expiry = time.AfterFunc(time.Until(g.trustedUntil()), l.Distrust)
	p.extend(l, g)
}

// renewed records a heartbeat's answer.
func (p *participant) renewed(l *Lease, g grant, queueDepth int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, tracked := p.leases[l]; !tracked {
		return
	}
	l.queueDepth = queueDepth
	if g.trustedUntil().After(l.granted.trustedUntil()) {
		l.expiry.Reset(time.Until(g.trustedUntil()))
		p.extend(l, g)
	}
}

func (p *participant) extend(l *Lease, g grant) {
	l.granted, l.due = g, g.sentAt.Add(g.span/beatsPerLease)
	p.wakeFor(l)
}

// drop stops following l. Unless it is known to be gone, it becomes an orphan.
func (p *participant) drop(l *Lease, gone bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, tracked := p.leases[l]
	if gone {
		delete(p.orphans, l.id)
	} else if tracked {
		p.abandon(l)
	}
	delete(p.leases, l)
	l.asking = nil
	if l.expiry != nil {
		l.expiry.Stop()
	}
	for b := range p.batches {
		b.dropped[l.id] = true
	}
	if len(p.leases) == 0 {
		p.stopRenewing()
	}
	p.reserveBeats(l.pipe)
}
