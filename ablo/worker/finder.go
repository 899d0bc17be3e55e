package worker

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/internal/feed"
)

// rescanPause is the least time between two listings.
const rescanPause = 5 * time.Second

// finder is the state of the search for work. A listing finds the backlog, a page at a time as
// there is room. The log, from the first page on, tells of every change since.
type finder struct {
	ctx  context.Context
	stop context.CancelFunc
	// taking is the pool's own context, from which a new search starts.
	taking context.Context

	cursor            string
	listing, watching bool
	failures          int
	notBefore         time.Time
	// decided has the rows that the log spoke of while a page was on its way. It is nil between pages.
	decided map[string]bool
	heard   bool // a page has come
	// unlogged has the time at which each row was finished, until the log shows that change.
	unlogged map[string]time.Time
}

// startFinding drops any search under way, and begins with the first page.
func (p *pool) startFinding(taking context.Context) {
	if p.finder.stop != nil {
		p.finder.stop()
	}
	ctx, stop := context.WithCancel(taking) //nolint:gosec // the next search or the end of taking stops it
	p.finder = finder{ctx: ctx, stop: stop, taking: taking, listing: true, heard: p.finder.heard, unlogged: map[string]time.Time{}}
}

func (p *pool) scanIfHungry() {
	f, now := &p.finder, time.Now()
	if f.decided != nil || len(p.queue.ready) > maxReady/2 || now.Before(f.notBefore) {
		return
	}
	if forgotten := p.queue.forgottenUntil; !f.listing && !forgotten.IsZero() && !now.Before(forgotten) {
		f.listing, p.queue.forgottenUntil = true, time.Time{}
	}
	if !f.listing {
		return
	}
	ctx, query := f.ctx, p.config.Query
	query.Cursor, query.PageSize, f.decided = f.cursor, min(query.PageSize, maxReady/2), map[string]bool{}
	watching := f.watching
	p.helpers.Go(func() {
		page, listed, err := p.listPage(ctx, query, watching)
		p.post(ctx, func() { p.takePage(page, listed, err) })
	})
}

// listPage reads a page. Until a watch runs, only a checkpoint can show that a restore undid what the page says.
func (p *pool) listPage(ctx context.Context, query ablo.Query, watching bool) (page ablo.Page[json.RawMessage], listed feed.Checkpoint, err error) {
	if !watching {
		listed, err = feed.Log(p.rows.Client().Log).Checkpoint(ctx)
	}
	if err == nil {
		page, err = p.rows.List(ctx, query)
	}
	if err == nil {
		err = listed.Cover(ctx, page.Stamp)
	}
	return page, listed, err
}

func (p *pool) takePage(page ablo.Page[json.RawMessage], listed feed.Checkpoint, err error) {
	f := &p.finder
	decided := f.decided
	f.decided = nil
	if err != nil {
		p.searchFailed(err)
		return
	}
	f.cursor, f.listing, f.heard = page.NextCursor, page.HasMore, true
	if !page.HasMore {
		f.cursor, f.notBefore = "", time.Now().Add(rescanPause)
	}
	for _, row := range page.Rows {
		if !decided[row.ID] && p.queue.byID[row.ID] == nil {
			p.add(row.ID, p.readRecord(row.Data))
		}
	}
	if !f.watching {
		f.watching = true
		ctx := f.ctx
		p.helpers.Go(func() { p.watch(ctx, page.Stamp, listed) })
	}
}

// searchFailed ends the pool if nothing has worked yet and nothing will. Otherwise it lists again after a wait.
func (p *pool) searchFailed(err error) {
	refusal, refused := errors.AsType[*ablo.Error](err)
	if errors.Is(err, ablo.ErrInvalid) && !p.finder.heard || refused && !refusal.Retryable() && !p.finder.heard {
		p.fatal = err
		return
	}
	const mostDoublings = 6
	failures := p.finder.failures + 1
	if time.Since(p.finder.notBefore) > time.Minute {
		failures = 1
	}
	if errors.Is(err, ablo.ErrLogRestored) {
		p.queue.dropIdle() // the rows may have lost the attempts and dates that they were waiting on
	}
	wait := doubling(min(failures, mostDoublings))
	p.config.Logger.Warn("worker: the search for rows failed, and starts again", "wait", wait, "error", err)
	p.startFinding(p.finder.taking)
	p.finder.failures, p.finder.notBefore = failures, time.Now().Add(wait)
}

func (p *pool) watch(ctx context.Context, after int64, listed feed.Checkpoint) {
	traced := ablo.WithFeedTrace(ctx, ablo.FeedTrace{CaughtUp: func(asOf time.Time) {
		// After any other failure, the next catch-up verifies again.
		if err := listed.Verify(ctx); errors.Is(err, ablo.ErrLogRestored) {
			p.post(ctx, func() { p.searchFailed(err) })
		}
		p.post(ctx, func() { p.reviveUnlogged(asOf) })
	}})
	for event, err := range p.rows.Watch(traced, ablo.AfterPosition(after)) {
		if err != nil {
			p.post(ctx, func() { p.searchFailed(err) })
			return
		}
		verdict, r := p.judge(event)
		if verdict != ablo.Unaffected || r.hasAttempts || r.hasNextTry || r.rank != nil {
			p.post(ctx, func() { p.takeChange(event.RowID, verdict, r) })
		}
	}
}

// reviveUnlogged looks again at the rows that were finished before asOf, though the log
// has no such change. A restore undid it before the watch saw it, so the watch cannot tell.
func (p *pool) reviveUnlogged(asOf time.Time) {
	for id, finished := range p.finder.unlogged {
		if !finished.Before(asOf) {
			continue
		}
		delete(p.finder.unlogged, id)
		if p.queue.byID[id] == nil {
			p.add(id, record{})
		}
	}
}

func (p *pool) judge(event ablo.Event[json.RawMessage]) (ablo.Verdict, record) {
	switch {
	case event.Op == ablo.ChangeDelete:
		return ablo.NoMatch, record{}
	case event.After == nil:
		return ablo.AskServer, record{}
	case event.Op == ablo.ChangeCreate:
		return p.config.Query.TestRow(*event.After), p.readRecord(*event.After)
	case event.Op == ablo.ChangeUpdate:
		return p.config.Query.TestUpdate(*event.After), p.readRecord(*event.After)
	}
	return ablo.AskServer, p.readRecord(*event.After)
}

func (p *pool) takeChange(id string, verdict ablo.Verdict, r record) {
	if p.finder.decided != nil && verdict != ablo.Unaffected {
		p.finder.decided[id] = true
	}
	if verdict != ablo.Unaffected {
		delete(p.finder.unlogged, id)
	}
	switch c := p.queue.byID[id]; {
	case c == nil && (verdict == ablo.Match || verdict == ablo.AskServer):
		p.add(id, r)
	case c == nil:
	case c.state == running:
		c.again = verdict != ablo.NoMatch && (c.again || verdict != ablo.Unaffected)
		c.ended = c.ended || verdict == ablo.NoMatch
	case verdict == ablo.NoMatch:
		p.queue.detach(c)
	default:
		p.revise(c, verdict, r)
	}
}

// revise moves a candidate whose row has changed and may still match.
func (p *pool) revise(c *candidate, verdict ablo.Verdict, r record) {
	if r.rank != nil {
		c.rank = rankOf(r.rank)
	}
	switch {
	case r.hasNextTry || r.notBefore.Equal(never):
		c.notBefore = r.notBefore
	case c.notBefore.Equal(never) && (r.hasAttempts || verdict != ablo.Unaffected):
		c.notBefore = time.Time{} // revived; any shorter wait is this process's own, and stands
	}
	if c.state != held || !c.notBefore.IsZero() {
		p.queue.schedule(c)
	}
}

func (p *pool) add(id string, r record) {
	p.queue.schedule(&candidate{id: id, rank: rankOf(r.rank), notBefore: r.notBefore, mine: p.fleet.owns(id)})
}
