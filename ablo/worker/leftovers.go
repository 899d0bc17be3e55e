package worker

import (
	"context"
	"log/slog"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

// leftovers are the rows that have left the query with the error of an earlier try.
// Whoever finished such a row resets it at once. Every pool waits to do so in case that one died.
type leftovers struct {
	byID     map[string]*leftover
	order    []*leftover // by their time
	underWay bool
}

type leftover struct {
	amendment
	due time.Time
}

// noteLeftover plans the reset of a row that had the values before while it matched, and has now left the query.
// It leaves alone an error that came with or after the leaving, and that of a row that was given up.
func (p *pool) noteLeftover(id string, before, now values, stamp int64) {
	names := p.config.Fields
	text, attempts := now.of(names.LastError), now[names.Attempts].number
	counted := now.of(names.Attempts) != null && attempts > 0
	if text == null || text != before.of(names.LastError) || counted && attempts > float64(p.config.MaxAttempts) {
		return
	}
	if !counted && now.of(names.NextTry) == null {
		return // it has been reset or given up, so the error was left on purpose
	}
	patch := ablo.Fields{names.Attempts: 0, names.NextTry: nil, names.LastError: ""}
	delete(patch, "")
	// The claim of a dead process refuses the write until its TTL ends.
	row := &leftover{amendment{id: id, patch: patch, values: now, stamp: stamp}, time.Now().Add(p.config.TTL + jittered(recordTime))}
	p.leftovers.byID[id], p.leftovers.order = row, append(p.leftovers.order, row)
}

// see drops a row whose record someone else has written.
func (l *leftovers) see(ch change) {
	if row := l.byID[ch.id]; row != nil && !row.outlasts(ch) {
		delete(l.byID, ch.id)
	}
}

// resetIfDue resets one row at a time, since a person may close very many at once.
func (p *pool) resetIfDue(ctx context.Context) {
	l := &p.leftovers
	for !l.underWay && len(l.order) > 0 && time.Now().After(l.order[0].due) {
		row := l.order[0]
		l.order = l.order[1:]
		if l.byID[row.id] != row {
			continue
		}
		delete(l.byID, row.id)
		l.underWay = true
		p.helpers.Go(func() {
			bounded, cancel := context.WithTimeout(ctx, recordTime)
			defer cancel()
			if err := p.amend(bounded, row.amendment); err != nil && ctx.Err() == nil {
				p.log(slog.LevelWarn, "worker: could not clear the last error of a finished row", "row", row.id, "error", err)
			}
			p.post(ctx, func() { l.underWay = false })
		})
	}
}
