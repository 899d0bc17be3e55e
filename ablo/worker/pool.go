package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/internal/feed"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const (
	// tick is how often a pool with rows in hand looks for what has become due.
	tick = 50 * time.Millisecond
	// patience is how long a process stays idle before it takes rows from another's share.
	patience = 500 * time.Millisecond
	// backlogEvery is how often the backlog is reported to the client's observer.
	backlogEvery = 5 * time.Second
	// scatterTime is how long, after a lost race, rows are picked at random from the first scatterSpan.
	scatterTime, scatterSpan = 300 * time.Millisecond, 1000
)

// pool decides which row to try next. One goroutine owns its state. The others, which make the requests, post to it.
type pool struct {
	config    Config
	rows      *ablo.Model[json.RawMessage]
	columns   *ablo.Model[columns]
	fleet     *fleet
	queue     queue
	finder    finder
	census    census
	lookBack  lookBack
	leftovers leftovers
	slots     *slots

	inbox   chan func()
	helpers sync.WaitGroup
	busy    int
	fatal   error

	// refused has the rows that the key may not claim, until any claim is granted.
	refused map[string]error

	// These are shared with the jobs.
	pipe                *pipeline.Pipeline
	queried             sync.Map // whether the query has a clause on a field, by its name
	granted             atomic.Bool
	claimsOutliveWrites atomic.Bool
	lostAfterWrite      atomic.Int64

	scatterUntil time.Time
	// stealFrom is when this process, if it finds no row of its own until then, turns to the others'.
	stealFrom time.Time
}

func newPool(rows *ablo.Model[json.RawMessage], config Config) *pool {
	return &pool{
		config: config, rows: rows, columns: ablo.NewModel[columns](rows.Client(), rows.Name()), fleet: newFleet(config.Description),
		refused: map[string]error{}, pipe: feed.Log(rows.Client().Log).Pipe(),
		leftovers: leftovers{byID: map[string]*leftover{}},
		inbox:     make(chan func(), 256), slots: newSlots(config.Concurrency),
		queue: queue{
			byID: map[string]*candidate{}, held: map[string]*candidate{}, unchecked: map[string]bool{}, descending: config.Query.Desc,
			due: make(chan *candidate), closed: make(chan struct{}),
		},
	}
}

// post runs f on the pool's goroutine, unless ctx ends first.
func (p *pool) post(ctx context.Context, f func()) {
	select {
	case p.inbox <- func() {
		if ctx.Err() == nil {
			f()
		}
	}:
	case <-ctx.Done():
	}
}

func (p *pool) run(ctx context.Context, try func(job) result) error {
	taking, stopTaking := context.WithCancel(ctx)
	working, stopWorking := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWorking()
	results := make(chan result)
	polling := pipeline.Polling(taking)
	p.startFinding(polling)
	p.helpers.Go(func() { p.reportBacklog(taking) })
	for taking.Err() == nil && p.fatal == nil {
		p.scanIfHungry()
		p.countIfDue(polling)
		p.lookBackIfDue(polling)
		p.resetIfDue(taking)
		for c := p.next(); c != nil; c = p.next() {
			p.queue.enter(c, running)
			p.busy++
			j := job{id: c.id, history: c.history, taking: taking, working: working}
			go func() { results <- try(j) }()
		}
		p.await(taking, results)
		p.checkKey()
	}
	stopTaking()
	p.queue.close()
	grace := time.AfterFunc(p.config.Grace, stopWorking)
	defer grace.Stop()
	for range p.busy {
		<-results
	}
	p.helpers.Wait()
	if p.fatal != nil {
		return fmt.Errorf("worker: %w", p.fatal)
	}
	return nil
}

// await handles the next thing that happens.
func (p *pool) await(ctx context.Context, results <-chan result) {
	wait := time.Second
	if len(p.queue.ready) > 0 || p.census.wanted {
		wait = tick
	}
	select {
	case r := <-results:
		p.finish(r)
	case c := <-p.queue.due:
		p.wake(c)
	case f := <-p.inbox:
		f()
		for range len(p.inbox) { // all of a page counts before the best row is picked
			(<-p.inbox)()
		}
	case <-p.slots.opened:
	case <-time.After(wait):
	case <-ctx.Done():
	}
}

// wake handles a candidate whose timer has fired.
func (p *pool) wake(c *candidate) {
	switch {
	case p.queue.byID[c.id] != c:
	case c.state == waiting:
		p.queue.schedule(c)
	case c.state == givenUp && p.awaitsReport(c.values) && c.repeats < maxRepeats:
		c.repeats++
		c.notBefore, c.overdue = time.Time{}, true
		p.queue.schedule(c)
	}
}

func (p *pool) finish(r result) {
	p.busy--
	c := p.queue.byID[r.id]
	loggedAsClosed := c.closed
	c.history, c.notBefore = r.history, r.notBefore
	if r.gaveUp != nil && r.values != nil && !errors.Is(r.gaveUp, errUnreported) {
		c.repeats = 0
	}
	if r.values != nil {
		if before, known := c.values[p.config.Fields.Attempts]; known && before != r.values.of(p.config.Fields.Attempts) {
			c.reopened = false // the row has been reset or tried since
		}
		if r.finished {
			c.values = r.values // the reset was to replace whatever error the row has
		}
		if r.finished || r.raced {
			p.noteLeftover(c.id, c.values, r.values, r.asOf)
		}
		c.values, c.asOf = r.values, r.asOf
		p.lookBack.latest = max(p.lookBack.latest, r.asOf)
	}
	if r.refusal != nil && !p.granted.Load() {
		p.refused[r.id] = r.refusal
	}
	if r.raced {
		p.scatterUntil, p.census.wanted = time.Now().Add(scatterTime), true
	}
	if p.fleet.see(r.rival) {
		p.divide()
	}
	switch {
	case r.fatal != nil:
		p.fatal = r.fatal
	case r.held:
		p.queue.enter(c, held)
	case !r.notBefore.IsZero():
		p.queue.schedule(c)
	default:
		p.queue.detach(c)
		if r.finished || r.raced && !c.revived && !loggedAsClosed {
			p.finder.unlogged[c.id] = time.Now()
		}
	}
	p.replayMissed(c)
}

// checkKey ends a pool whose key has been refused every row that there is. A row or two may just be odd.
func (p *pool) checkKey() {
	const rowsThatProveIt = 3
	if len(p.refused) < rowsThatProveIt || p.granted.Load() || p.finder.listing || len(p.refused) < len(p.queue.byID) {
		return
	}
	for _, err := range p.refused {
		p.fatal = fmt.Errorf("the key can claim none of %d rows: %w", len(p.refused), err)
		return
	}
}

// reportBacklog tells the observer of the backlog until ctx ends. A slow observer holds up no row.
func (p *pool) reportBacklog(ctx context.Context) {
	for p.pipe.Observed() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(backlogEvery):
		}
		p.post(ctx, func() {
			size, oldest := p.queue.backlog()
			p.helpers.Go(func() {
				p.callHook("the observer", func() { p.pipe.ObserveBacklog(ctx, p.rows.Name(), size, oldest) })
			})
		})
	}
}

// divide works out which candidates are this process's, after the fleet has changed.
func (p *pool) divide() {
	for id, c := range p.queue.byID {
		c.mine = p.fleet.owns(id)
	}
}

// next returns the row to start now, or nil.
func (p *pool) next() *candidate {
	if p.busy >= p.slots.places() {
		return nil
	}
	now := time.Now()
	if own := p.pick(now.Before(p.scatterUntil), func(c *candidate) bool { return c.mine }); own != nil {
		p.stealFrom = time.Time{}
		return own
	}
	if p.stealFrom.IsZero() {
		p.stealFrom = now.Add(patience + rand.N(patience))
	}
	if now.Before(p.stealFrom) || now.Before(p.scatterUntil) {
		return nil
	}
	return p.pick(true, func(c *candidate) bool { return now.Sub(c.since) > patience })
}

// pick returns the first ready row that is eligible, or if scatter is set any of the first few.
func (p *pool) pick(scatter bool, eligible func(*candidate) bool) (picked *candidate) {
	seen := 0
	for i, c := range p.queue.ready {
		if picked != nil && (!scatter || i >= scatterSpan) {
			break
		}
		if eligible(c) {
			seen++
			if rand.N(seen) == 0 {
				picked = c
			}
		}
	}
	return picked
}
