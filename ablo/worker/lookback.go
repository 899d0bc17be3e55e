package worker

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"slices"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

const (
	// maxLookBack is the most changes that a look back reads. Half may be in a stretch that it cannot finish.
	maxLookBack = 20_000
	// changesBetweenPauses keeps a look back to the pace of an idle pool's polls, even on the smallest pages.
	changesBetweenPauses = 100
	// firstStretch is how many positions a look back reads first. Each later stretch reaches twice as far back.
	firstStretch = 1000
)

// lookBack is the state of the search for given-up rows that were closed and reopened unseen.
// Such a row looks as it did when it was given up, so only the log can tell.
type lookBack struct {
	// latest is the highest position that the pool has heard of.
	latest    int64
	underWay  bool
	notBefore time.Time
}

// lookBackIfDue checks the rows that have come to rest as given up since the last look.
func (p *pool) lookBackIfDue(ctx context.Context) {
	if p.config.Fields.Attempts == "" {
		clear(p.queue.unchecked)
	}
	if len(p.queue.unchecked) == 0 || p.lookBack.underWay || time.Now().Before(p.lookBack.notBefore) {
		return
	}
	ids, latest := p.queue.unchecked, p.lookBack.latest
	p.queue.unchecked, p.lookBack.underWay = map[string]bool{}, true
	p.helpers.Go(func() {
		pasts, err := p.readPasts(ctx, ids, latest)
		p.post(ctx, func() { p.takePasts(pasts, err) })
	})
}

func (p *pool) takePasts(pasts map[string][]change, err error) {
	wait := rescanPause
	if err != nil {
		wait = reportTime
		p.log(slog.LevelWarn, "worker: could not read in the log whether given-up rows were reopened", "error", err)
	}
	p.lookBack.underWay, p.lookBack.notBefore = false, time.Now().Add(wait)
	for id, past := range pasts {
		c := p.queue.byID[id]
		if c == nil || c.state != givenUp || p.queue.unchecked[id] {
			continue // it has moved since, so this past is out of date
		}
		switch left, certain := p.leftSinceLastTry(past); {
		case left:
			c.notBefore, c.history = time.Time{}, history{reopened: true}
			p.queue.schedule(c)
		case !certain && err != nil && !isLasting(err):
			p.queue.unchecked[id] = true
		}
	}
}

// readPasts returns each row's latest changes, oldest first. The log cannot be read backwards or for one row, so it
// reads ever earlier stretches until every row is explained. Even with an error, no past has a gap.
func (p *pool) readPasts(ctx context.Context, ids map[string]bool, latest int64) (map[string][]change, error) {
	pasts := map[string][]change{}
	for id := range ids {
		pasts[id] = nil
	}
	read := 0
	for until, length := latest, int64(firstStretch); len(ids) > 0 && until > 0; length *= 2 {
		after := max(latest-length, 0)
		stretch := map[string][]change{}
		for ch, err := range p.keptChangesAfter(ctx, &after) {
			if read++; err != nil || read > maxLookBack {
				return pasts, err
			}
			if ch.position > until {
				break
			}
			if ids[ch.id] {
				stretch[ch.id] = append(stretch[ch.id], ch)
			}
			if read%changesBetweenPauses == 0 {
				select {
				case <-ctx.Done():
				case <-time.After(patience):
				}
			}
		}
		for id, earlier := range stretch {
			pasts[id] = slices.Concat(earlier, pasts[id])
			if _, certain := p.leftSinceLastTry(pasts[id]); certain {
				delete(ids, id)
			}
		}
		until = after
	}
	return pasts, nil
}

// keptChangesAfter is changesFrom for a position that the log may no longer go back to.
// It then yields all that the log has kept, and sets the position to 0.
func (p *pool) keptChangesAfter(ctx context.Context, position *int64) iter.Seq2[change, error] {
	return func(yield func(change, error) bool) {
		first := true
		for ch, err := range p.changesFrom(ctx, ablo.AfterPosition(*position)) {
			if first && isLasting(err) {
				*position = 0
				p.changesFrom(ctx, ablo.FromBeginning())(yield)
				return
			}
			if first = false; !yield(ch, err) {
				return
			}
		}
	}
}

// changesFrom yields the model's changes from start to the present end of the log.
func (p *pool) changesFrom(ctx context.Context, start ablo.Start) iter.Seq2[change, error] {
	return func(yield func(change, error) bool) {
		for entry, err := range p.rows.Client().Log.All(ctx, start, ablo.LogFilter{Model: p.rows.Name()}) {
			if err != nil {
				yield(change{}, err)
				return
			}
			entry.Model = p.rows.Name() // the server chose the entries, however it spells their model
			event, ours, err := p.rows.Event(ctx, entry)
			if _, odd := errors.AsType[*ablo.RowError](err); odd {
				ours, err = true, nil
			}
			if (ours || err != nil) && !yield(p.judge(event), err) {
				return
			}
		}
	}
}

// leftSinceLastTry reports whether a row was outside the query after its last
// try was counted, and whether that holds whatever came before these changes.
func (p *pool) leftSinceLastTry(past []change) (left, certain bool) {
	count, known := 0, false
	for _, ch := range past {
		if ch.op == ablo.ChangeCreate {
			left, certain, known = false, true, false
		}
		if _, has := ch.values[p.config.Fields.Attempts]; has {
			// An entry may hold the whole row, so only a new value shows a try.
			if ch.attempts <= p.config.MaxAttempts && (!known || ch.attempts != count) {
				left, certain = false, certain || known
			}
			count, known = ch.attempts, true
		}
		left = left || ch.verdict == ablo.NoMatch
	}
	return left, certain || left
}
