package worker

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"log/slog"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/internal/feed"
)

// rescanPause is the least time between two listings.
const rescanPause = 5 * time.Second

// sourcePause is how long the pool polls the log before it tries a failed source again.
const sourcePause = time.Minute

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
	// unlogged has the time at which each row was finished or found finished, until the log shows that change.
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
		if !decided[row.ID] {
			p.apply(change{id: row.ID, position: page.Stamp, verdict: ablo.Match, record: p.readRecord(row.Data)})
		}
	}
	if !f.watching {
		f.watching = true
		p.queue.uncheckGivenUp() // an earlier watch ended before this one begins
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
		clear(p.leftovers.byID)
	}
	wait := doubling(min(failures, mostDoublings))
	p.log(slog.LevelWarn, "worker: the search for rows failed, and starts again", "wait", wait, "error", err)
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
	err := guard(0, func() error { return p.followWithoutGaps(traced, after) })
	p.post(ctx, func() { p.searchFailed(err) })
}

// followWithoutGaps polls the log while the user's source is down. A new listing
// cannot replace the missed changes, since it does not show that a row was closed and reopened.
func (p *pool) followWithoutGaps(ctx context.Context, after int64) error {
	if p.config.Source == nil {
		return p.follow(ctx, p.poll(ctx, after), &after)
	}
	for {
		err := guard(0, func() error { return p.follow(ctx, p.config.Source(ctx, after), &after) })
		if ctx.Err() != nil || errors.Is(err, ablo.ErrLogRestored) {
			return err
		}
		p.log(slog.LevelWarn, "worker: the source of changes failed, so the pool polls the log for a while", "wait", sourcePause, "error", err)
		p.post(ctx, func() { p.queue.forget(time.Now()) }) // list again, in case the failure hid a restore
		polling, stop := context.WithTimeout(ctx, sourcePause)
		err = p.follow(ctx, p.poll(polling, after), &after)
		failed := polling.Err() == nil
		stop()
		if failed || ctx.Err() != nil {
			return err
		}
	}
}

// poll yields the model's changes from the log.
func (p *pool) poll(ctx context.Context, after int64) iter.Seq2[ablo.Change, error] {
	return func(yield func(ablo.Change, error) bool) {
		for entry, err := range p.rows.Client().Log.Watch(ctx, ablo.AfterPosition(after), ablo.LogFilter{Model: p.rows.Name()}) {
			entry.Model = p.rows.Name() // the server chose the entries, however it spells their model
			if !yield(entry, err) {
				return
			}
		}
	}
}

// follow passes the model's changes on to the pool, moves position past each, and returns why they ended.
func (p *pool) follow(ctx context.Context, changes iter.Seq2[ablo.Change, error], position *int64) error {
	for entry, err := range changes {
		if err != nil {
			return err
		}
		event, ours, err := p.rows.Event(ctx, entry)
		if _, odd := errors.AsType[*ablo.RowError](err); err != nil && !odd {
			return err
		}
		if ours || err != nil {
			logged := p.judge(event)
			p.post(ctx, func() { p.takeChange(logged) })
		}
		*position = max(*position, entry.Position)
	}
	return errors.New("the source of changes ended")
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
			p.add(change{id: id})
			if c := p.queue.byID[id]; c != nil {
				c.revived = true
			}
		}
	}
}
