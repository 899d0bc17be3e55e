package ablo

import (
	"context"
	"maps"
	"sync"
	"time"
)

// keeper tracks every lease of one participant, and ends each one's context
// before the server could pass the row on. It runs on timers alone, so nothing
// runs while nothing is held. See claim_heartbeat.go for the renewals.
type keeper struct {
	mu     sync.Mutex
	leases map[*lease]struct{}
	// strays are claim ids that the server may still hold and nobody wants,
	// each with the time by which it will have expired.
	strays map[string]time.Time
	// former keeps strays past their release, which a reply that names one may have crossed.
	former map[string]time.Time
	timer  *time.Timer
	wakeAt time.Time // zero while the timer is not set
	batch  *batch    // the one in flight
}

// schedule is a lease's state in its keeper.
type schedule struct {
	held, releasing, beating bool
	granted                  grant
	due                      time.Time // of the next heartbeat
	expiry                   *time.Timer
	queueDepth               int64
}

// track starts following a lease, before it is asked for. If a batch heartbeat
// that would stretch the lease is on its way, it returns a channel for its end.
func (k *keeper) track(l *lease) (batchDone <-chan struct{}) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.leases) == 0 {
		k.leases = map[*lease]struct{}{}
		k.pruneStrays()
	}
	k.leases[l] = struct{}{}
	if k.batch != nil && k.batch.leases[0].ttl > l.ttl {
		return k.batch.done
	}
	return nil
}

// rename takes on the id under which the server knows l, unless it was a stray's.
func (k *keeper) rename(l *lease, id string) (ok bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	_, stray := k.former[id]
	l.id = id
	return !stray
}

// hold starts the lease's context, deadline and heartbeats.
func (k *keeper) hold(ctx context.Context, l *lease, g grant) {
	k.mu.Lock()
	defer k.mu.Unlock()
	l.ctx, l.end = context.WithCancelCause(ctx)
	l.held = true
	l.expiry = time.AfterFunc(time.Until(g.trustedUntil()), func() { k.expire(l) })
	k.extend(l, g)
}

// renew records a heartbeat's answer.
func (k *keeper) renew(l *lease, g grant, queueDepth int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if _, tracked := k.leases[l]; tracked {
		if l.queueDepth = queueDepth; g.trustedUntil().After(l.granted.trustedUntil()) {
			l.expiry.Reset(time.Until(g.trustedUntil()))
			k.extend(l, g)
		}
	}
}

func (k *keeper) extend(l *lease, g grant) {
	l.granted, l.due = g, g.sentAt.Add(g.span/3)
	k.wakeFor(l)
}

// expire ends a lease that can no longer be trusted, and may linger on the server.
func (k *keeper) expire(l *lease) {
	l.markLost()
	if !k.isReleasing(l) {
		k.drop(l, false)
		l.turn.leave()
	}
}

// lose ends a lease that the server says is no longer ours.
func (k *keeper) lose(l *lease) {
	l.markLost()
	k.drop(l, true)
	l.turn.leave()
}

func (k *keeper) isReleasing(l *lease) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return l.releasing
}

func (k *keeper) markReleasing(l *lease) {
	k.mu.Lock()
	defer k.mu.Unlock()
	l.releasing = true
}

// drop stops following l. Unless it is known to be gone, it becomes a stray.
func (k *keeper) drop(l *lease, gone bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	_, tracked := k.leases[l]
	switch {
	case gone:
		delete(k.strays, l.id)
	case tracked && l.held:
		k.addStray(l.id, l.ttl)
	case tracked:
		k.addStray(l.id, 2*l.ttl) // a place in line may yet become a lease
	}
	delete(k.leases, l)
	if l.expiry != nil {
		l.expiry.Stop()
	}
	if k.batch != nil {
		k.batch.known[l.id] = true
	}
	if len(k.leases) == 0 {
		k.rest()
	}
}

func (k *keeper) addStray(id string, ttl time.Duration) {
	if k.strays == nil {
		k.strays, k.former = map[string]time.Time{}, map[string]time.Time{}
	}
	k.strays[id] = time.Now().Add(ttl + ttl/4) // a heartbeat may still be on its way
	k.former[id] = k.strays[id]
}

func (k *keeper) pruneStrays() {
	now := time.Now()
	isOver := func(_ string, expired time.Time) bool { return now.After(expired) }
	maps.DeleteFunc(k.strays, isOver)
	maps.DeleteFunc(k.former, isOver)
}

func (k *keeper) waiting(l *lease) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return int(l.queueDepth)
}
