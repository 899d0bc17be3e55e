package worker

import (
	"context"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

// The waits between two looks at the model's claims.
const (
	afterRace      = 200 * time.Millisecond
	whileWorking   = time.Second
	whileOthersRun = 3 * time.Second
)

// census is the state of the looks at the model's claims. One look shows the
// other processes, the rows that they hold, and the rows that have come free.
type census struct {
	last             time.Time
	wanted, underWay bool
}

func (p *pool) countIfDue(ctx context.Context) {
	age := time.Since(p.census.last)
	hasRivals := len(p.fleet.peers) > 0 && len(p.queue.ready) > 0
	due := p.census.wanted && age >= afterRace || hasRivals && age >= whileWorking || len(p.queue.held) > 0 && age >= whileOthersRun
	if !hasRivals && p.fleet.expire() {
		p.divide()
	}
	if !due || p.census.underWay {
		return
	}
	askedAt := time.Now()
	p.census = census{last: askedAt, underWay: true}
	p.helpers.Go(func() {
		// If the list fails or leaves a claim out, trying that row tells the truth.
		claims, _ := p.rows.Client().Claims.List(ctx, ablo.ClaimQuery{Model: p.rows.Name()})
		p.post(ctx, func() { p.count(claims, askedAt) })
	})
}

func (p *pool) count(claims []ablo.ClaimInfo, askedAt time.Time) {
	p.census.underWay = false
	changed, taken := p.fleet.expire(), map[string]bool{}
	for _, claim := range claims {
		changed = p.fleet.see(claim.Description) || changed
		taken[claim.Target.ID] = claim.Description != p.fleet.self
		if c := p.queue.byID[claim.Target.ID]; c != nil && c.state == ready && taken[c.id] {
			p.queue.enter(c, held)
		}
	}
	for id, c := range p.queue.held {
		// A row that was just finished is free too, so the log gets time to say so.
		if !taken[id] && askedAt.Sub(c.since) > patience {
			c.notBefore = time.Now().Add(jittered(patience))
			p.queue.schedule(c)
		}
	}
	if changed {
		p.divide()
	}
}
