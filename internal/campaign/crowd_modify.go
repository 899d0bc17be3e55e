package campaign

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

// The kinds of call in a crowd.
const (
	editPlain     = "Modify in a crowd"
	editKeyed     = "Modify in a crowd, with a key"
	editSlow      = "Modify in a crowd, slow"
	editCancelled = "Modify in a crowd, cancelled in its function"
	editNothing   = "Modify in a crowd, changing nothing"
	editFails     = "Modify in a crowd, failing"
	editPanics    = "Modify in a crowd, panicking"
)

var crowdEdits = []string{editPlain, editKeyed, editSlow, editCancelled, editNothing, editFails, editPanics}

// changeError is what an operation's function fails or panics with.
type changeError struct{ of *op }

func (e changeError) Error() string { return "the function of " + e.of.name + " failed" }

// crowdEdit is one Modify in a crowd, with the calls that go on after it.
type crowdEdit struct {
	*op
	id       string
	combines bool
	// left is the value as the latest run of the function left it, and given is what that run was given.
	given, left trail
}

func (c *crowd) modify(w *worker, id string) {
	kind := editPlain
	if w.dice.percent(45) {
		kind = pick(w.dice, crowdEdits...)
	}
	e := &crowdEdit{op: w.begin(kind), id: id, combines: w.dice.percent(c.combining)}
	if kind != editNothing {
		c.edits.Store(e.op, id)
	}
	var opts []ablo.WriteOption
	if kind == editKeyed {
		opts = append(opts, ablo.IdempotencyKey(ablo.Key("job", e.name)))
	}
	if earlier, ok := errors.AsType[*ablo.UnknownOutcomeError](e.call(w.process, opts...)); ok {
		e.goOn(w.process, earlier)
	}
	e.audit = func() { e.auditIn(c) }
}

// goOn follows an unknown outcome in any of the documented ways, here or in a new process.
func (e *crowdEdit) goOn(home *process, earlier *ablo.UnknownOutcomeError) {
	if strings.HasPrefix(earlier.IdempotencyKey, "shared-") {
		e.tally.add(byFault, sharedUnknown)
	}
	for range pick(e.luck, 0, maxCalls, maxCalls) {
		time.Sleep(e.ticks(e.luck.below(pick(e.luck, 1, 20, 2*maxLateness))))
		p := home
		if e.luck.percent(50) {
			p = e.newProcess(home.participant)
		}
		if e.luck.percent(60) {
			_ = e.call(p, ablo.Resume(pick(e.luck, earlier, throughJSON(earlier)))) // e.outcome has the result
		} else if outcomeOf(e.call(p, ablo.IdempotencyKey(earlier.IdempotencyKey))) == notApplied {
			e.outcome = unknown // under a plain key, an ordinary error speaks only of its own call
		}
		if e.outcome != unknown {
			return
		}
	}
}

func (e *crowdEdit) call(p *process, opts ...ablo.WriteOption) error {
	if e.combines {
		opts = append(opts, ablo.Combine())
	}
	return e.attempt(nil, func(ctx context.Context) (err error) {
		defer func() {
			if value := recover(); value != nil {
				err = changeError{e.op}
				if value != err || e.path != editPanics { //nolint:errorlint // it must be the very value
					e.failf("another caller's panic (%v)", value)
				}
			}
		}()
		row, err := p.crowded.Modify(ctx, e.id, func(r *crowdRow) error { return e.change(ctx, r) }, opts...)
		if err == nil && row.Data.Trail != e.left {
			e.failf("wrong value returned (%q, and the function left %q)", row.Data.Trail, e.left)
		}
		return err
	})
}

// change edits the row before it misbehaves, so that there is an edit to leave behind.
func (e *crowdEdit) change(ctx context.Context, r *crowdRow) error {
	e.given = r.Trail
	if e.path != editNothing {
		r.Trail = e.sign(r.Trail)
	}
	e.left = r.Trail
	e.logf("made edit %d", e.signatures)
	switch e.path {
	case editFails:
		return changeError{e.op}
	case editPanics:
		panic(changeError{e.op})
	case editSlow:
		time.Sleep(e.ticks(pick(e.luck, 5, 100, 250)))
	case editCancelled: // at once, or while the edit waits for the others
		cancel := ctx.Value(callKey{}).(*call).cancel
		if e.luck.percent(30) {
			cancel()
		}
		e.episode.after(e.luck.below(10), cancel)
	}
	return nil
}

func (e *crowdEdit) auditIn(c *crowd) {
	failure, failed := errors.AsType[changeError](e.err)
	writesNothing := e.path == editNothing || e.path == editFails || e.path == editPanics
	switch {
	case failed && failure.of != e.op:
		e.failf("another caller's error (%v)", e.err)
	case writesNothing && e.outcome == unknown:
		e.failf("misreported outcome (unknown, with nothing to write)")
	case e.err == nil:
		c.checkSeen(e.op, e.id, e.left)
	case failed && e.path == editFails: // the caller may act on why it failed
		c.checkSeen(e.op, e.id, e.given)
	}
	if n := c.editsInEntryOf(e.op); n > 1 && !e.combines {
		e.failf("shared write without Combine (%d edits in one log entry)", n)
	}
	if e.path != editNothing {
		e.compare(c.finalTrail(e.id).editsBy(e.op), false)
	}
}
