package lease

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

const (
	// maxParallelRequests bounds the heartbeats or releases that go out together.
	maxParallelRequests = 64
	// Up to fewLeases are cheap to renew one by one. Up to maxSingleRenewals are renewed that way if it saves releasing as many
	// orphans.
	fewLeases, maxSingleRenewals = 4, 16
	// beatsPerLease is how often a lease is renewed within its length.
	beatsPerLease = 3
)

// wantsBeats reports whether the participant is to keep l alive.
func (l *Lease) wantsBeats() bool { return l.held && !l.request.NoHeartbeat && l.ctx.Err() == nil }

// isDue also counts a lease that is nearly due, so that leases come to share their heartbeats.
func (l *Lease) isDue() bool { return !l.beating && time.Until(l.due) <= l.granted.span/24 }

// beatTimeout leaves time for more heartbeats after one that hangs.
func beatTimeout(span time.Duration) time.Duration { return span / 4 }

func (p *participant) wakeFor(l *Lease) {
	if l.wantsBeats() && !l.beating {
		p.wakeBy(l.due)
	}
}

func (p *participant) wakeBy(at time.Time) {
	if !p.wakeAt.IsZero() && !at.Before(p.wakeAt) {
		return
	}
	p.wakeAt = at
	if p.timer == nil {
		p.timer = time.AfterFunc(time.Until(at), p.wake)
	} else {
		p.timer.Reset(time.Until(at))
	}
}

// stopRenewing stops all work but the release of orphans, once no lease is left.
func (p *participant) stopRenewing() {
	if p.timer != nil {
		p.timer.Stop()
	}
	for b := range p.batches {
		b.cancel()
	}
	p.timer, p.wakeAt, p.shortest = nil, time.Time{}, 0
	p.wakeForOrphans()
}

// wake does what is due. It runs on the timer's own goroutine, so a slow request delays no later one.
func (p *participant) wake() {
	together, alone, orphans := p.plan()
	var work errgroup.Group
	work.SetLimit(maxParallelRequests)
	// No caller waits for this work, so a panic in the transport counts as a failed request.
	start := func(step func()) {
		work.Go(func() error {
			return relay.Catch(func() error {
				step()
				return nil
			})
		})
	}
	if together != nil {
		start(func() { p.sendBatch(together, p.beatOptions()) })
	}
	for _, l := range alone {
		start(func() { p.renewSingly(l) })
	}
	if len(orphans) > 0 {
		start(func() { p.releaseOrphans(orphans) })
	}
	_ = work.Wait()
}

// plan chooses what to send now, and sets the timer for the rest.
func (p *participant) plan() (together *batch, alone []*Lease, orphans []*orphan) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wakeAt = time.Time{}
	orphans = p.takeDueOrphans()
	batched, singles := p.partition()
	if slices.ContainsFunc(batched, (*Lease).isDue) {
		together = p.newBatch(context.Background(), batched[0].pipe, batched)
		together.renews = true
		for _, l := range batched {
			l.beating = true
		}
	}
	for _, l := range singles {
		if l.isDue() {
			l.beating, alone = true, append(alone, l)
		}
	}
	for l := range p.leases {
		p.wakeFor(l)
	}
	return together, alone, orphans
}

// partition decides which leases share a batch heartbeat and which are renewed one by one. A batch extends every lease of
// the participant by the same TTL, so it asks for the shortest. It also extends the leases that should expire, and those
// must then be released.
func (p *participant) partition() (batched, singles []*Lease) {
	var wanted []*Lease
	unwanted := len(p.orphans)
	for _, s := range p.orphans {
		if s.tries > 1 { // it cannot be released, so only singles would let it run out
			unwanted += maxSingleRenewals
		}
	}
	p.shortest = 0
	for l := range p.leases {
		switch {
		case l.wantsBeats():
			wanted = append(wanted, l)
		case l.releasing:
			continue
		case l.held:
			unwanted++
			continue
		}
		p.noteTTL(l.request.TTL) // also of a place in line, which may become a lease at any time
	}
	if len(wanted) == 1 || unwanted > 0 && len(wanted) <= min(max(unwanted, fewLeases), maxSingleRenewals) {
		return nil, wanted
	}
	// In the batch, a much longer lease would get the shortest TTL, and a short outage would end it.
	isLong := func(l *Lease) bool { return l.request.TTL >= 2*p.shortest }
	for _, l := range wanted {
		if isLong(l) {
			singles = append(singles, l)
		}
	}
	if len(singles) > fewLeases {
		return wanted, nil
	}
	batched = slices.DeleteFunc(wanted, isLong)
	if len(batched) == 1 {
		return nil, append(singles, batched...)
	}
	return batched, singles
}

func (p *participant) noteTTL(ttl time.Duration) { p.shortest = min(cmp.Or(p.shortest, ttl), ttl) }

// reserveBeats keeps enough of pipe's rate limit for the heartbeats of the leases that are held or asked for.
func (p *participant) reserveBeats(pipe *pipeline.Pipeline) {
	perSecond := 0.0
	if p.shortest > 0 {
		perSecond = float64(beatsPerLease*min(len(p.leases), fewLeases)) / p.shortest.Seconds()
	}
	pipe.Reserve(perSecond)
}

// beatOptions asks for a new connection after a heartbeat that got no answer, since the old one may be dead.
func (p *participant) beatOptions() *pipeline.Options {
	return &pipeline.Options{Harmless: true, Urgent: true, Fresh: p.timedOut.Load()}
}

func (p *participant) noteAnswer(result pipeline.Result, err error) {
	if result.Status != 0 {
		p.timedOut.Store(false)
	} else if result.Attempts > 0 && errors.Is(err, context.DeadlineExceeded) {
		p.timedOut.Store(true)
	}
}

func (p *participant) renewSingly(l *Lease) {
	p.mu.Lock()
	span := l.granted.span
	p.mu.Unlock()
	var result pipeline.Result
	defer func() { p.reschedule(span, result.RetryAfter, l) }()

	ctx, cancel := context.WithTimeout(l.ctx, beatTimeout(span))
	defer cancel()
	result, err := l.beat(ctx, l.pipe.WithoutRetries(), p.beatOptions(), nil)
	p.noteAnswer(result, err)
}

// reschedule runs after a heartbeat that asked for span. A lease that was not renewed is tried again soon.
func (p *participant) reschedule(span, retryAfter time.Duration, leases ...*Lease) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for _, l := range leases {
		soon := min(l.granted.span/16, span/beatsPerLease)
		// Waiting as long as the server asks is pointless if the lease ends first.
		wait := max(soon, min(retryAfter, l.granted.trustedUntil().Sub(now)/2))
		if next := now.Add(wait); l.due.Before(next) {
			l.due = next
		}
		l.beating = false
		p.wakeFor(l)
	}
}
