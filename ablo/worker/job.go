package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const (
	// minWait keeps a Backoff or a Snooze of nothing from spinning.
	minWait = 100 * time.Millisecond
	// handlerWait is how long a claimed row waits for a handler before it is left to other processes.
	handlerWait = 2 * time.Second
	// recordTime bounds each request that records a try.
	recordTime = 10 * time.Second
)

var errStillMatches = errors.New("the handler returned nil and left its row matching the query")

var errNoResult = errors.New("the last try left no result: its process died or lost the claim")

var errSpent = errors.New("the row has no tries left, and this is the last error that one of them recorded")

// history is what this process remembers of a row from one try to the next.
type history struct {
	// failures counts towards MaxAttempts. setbacks, such as outages, only lengthen the wait.
	failures, setbacks int
	// unrecorded is the failure of a try whose row could not be read afterwards.
	unrecorded error
	// reopened says that the row has left the query since its attempts were last counted.
	reopened bool
	// closed says that the row is still outside the query, so the next try only resets its attempts.
	closed bool
	// overdue says that the row was given up, and that nobody noted a call of OnGiveUp in time.
	overdue bool
	// owed is a give-up that was reported, and that the row does not show because its write failed.
	owed *giveUpRecord
}

// job is one try of a row.
type job struct {
	id string
	history
	// taking ends when the pool takes no more rows, and working when the grace time is over too.
	taking, working context.Context
}

// result is how a try ended.
type result struct {
	job
	// notBefore is when to try again. If it is zero, the row is finished or held by a rival.
	notBefore time.Time
	// raced says that another process had the row, or had finished it.
	raced, held bool
	// finished says that the handler ran, and its row no longer matches.
	finished bool
	// rival is the description on that process's claim, if known.
	rival string
	// gaveUp is why this try gave the row up, and refusal why the key may not claim it.
	gaveUp, refusal, fatal error
	// values are the row's at the end of the try, which was at the position asOf.
	values values
	asOf   int64
}

// work checks the fresh row, runs the handler and records how that went.
func (p *pool) work(j job, claim heldRow) result {
	ctx, cancel := context.WithCancel(claim.Context())
	defer cancel()
	defer context.AfterFunc(j.working, cancel)()

	row, matches, err := p.inspect(ctx, j.id, claim)
	if err != nil {
		return p.stumbled(j, nil, err)
	}
	before, onlyReset := p.readRecord(row), j.closed
	if before.attempts >= p.config.MaxAttempts && (j.reopened || !matches) {
		if _, err := claim.Update(ctx, ablo.Fields{p.config.Fields.Attempts: 0}); err != nil {
			return p.stumbled(j, nil, err)
		}
		before, j.history = record{}, history{}
		// The write has read the row again, and someone may have reopened it meanwhile.
		if row, matches, err = p.inspect(ctx, j.id, claim); err != nil {
			return p.stumbled(j, nil, err)
		}
	}
	overdue := j.overdue && p.awaitsReport(before.values)
	owed := j.owed
	j.reopened, j.closed, j.overdue, j.owed = false, false, false, nil
	tries := j.failures
	if p.config.Fields.Attempts != "" {
		tries = before.attempts
	}
	switch {
	case !matches:
		return result{job: j, raced: true}
	case onlyReset:
		return result{job: j, notBefore: time.Now()} // the handler needs a claim on more than Attempts
	case overdue:
		return p.giveUp(j, nil, p.config.MaxAttempts, p.unreported(row))
	case owed != nil && before.attempts >= owed.attempt && before.attempts <= p.config.MaxAttempts:
		// A lower count means that someone has revived the row, and a higher one that the write did land.
		return p.recordGiveUp(j, claim, *owed)
	case before.unreadable != nil:
		before.unreadable.ID = j.id
		return p.failed(j, claim, j.failures+1, before.unreadable)
	case before.notBefore.After(time.Now()):
		return result{job: j, notBefore: before.notBefore}
	case tries >= p.config.MaxAttempts && j.unrecorded == nil && p.lastError(row) != "":
		// The row keeps its error. v0.2.0 left the rows that it gave up like this, with the only record of why.
		p.keep(j, claim, record{attempts: p.config.MaxAttempts + 1})
		return p.giveUp(j, nil, tries, fmt.Errorf("%w: %s", errSpent, p.lastError(row)))
	case tries >= p.config.MaxAttempts || errors.Is(j.unrecorded, errGaveUp):
		return p.giveUp(j, claim, tries, cmp.Or(j.unrecorded, errNoResult))
	}
	j.unrecorded = nil
	counting, ended, stop := p.begin(ctx, j, claim, tries+1)
	if stop {
		return ended
	}
	return p.attempt(ctx, j, claim, tries+1, counting)
}

// attempt runs the handler in the place that begin took, and records how that went.
func (p *pool) attempt(ctx context.Context, j job, claim heldRow, attempt int, counting time.Duration) result {
	var span *pipeline.Span
	_ = guard(0, func() error { // a broken observer only loses its span
		ctx, span = p.pipe.BeginJob(ctx, p.rows.Name())
		return nil
	})
	failure := p.slots.run(2*counting, func() error { return p.call(ctx, j.id, claim.handle) })
	p.slots.free()
	if p.config.Fields != (Fields{}) {
		takeBack := p.slots.lend() // the next row need not wait for this one's record
		defer takeBack()
	}
	outcome, code := p.conclude(j, claim, attempt, failure)
	if span != nil {
		p.callHook("the observer", func() { span.EndJob(attempt, code) })
	}
	return outcome
}

// begin counts the attempt and takes a handler, unless it says to stop. It returns how long the count took.
//
// A first attempt is counted while the handlers may still be busy. A crash then costs the row a try that
// it never had, so any later attempt, and a row's only one, is counted once a handler is free for it.
func (p *pool) begin(ctx context.Context, j job, claim heldRow, attempt int) (counting time.Duration, ended result, stop bool) {
	putBack := result{job: j, notBefore: time.Now()}
	ahead := p.config.Fields.Attempts != "" && attempt == 1 && p.config.MaxAttempts > 1
	if !ahead && !p.slots.take(j.taking, handlerWait) {
		return 0, putBack, true
	}
	began := time.Now()
	ended, stop = p.countAttempt(ctx, j, claim, attempt)
	counting = time.Since(began)
	if stop && !ahead {
		p.slots.free()
	}
	if !stop && ahead && !p.slots.take(j.taking, handlerWait+counting) {
		p.writeRecord(j, claim, ablo.Fields{p.config.Fields.Attempts: 0})
		return 0, putBack, true
	}
	return counting, ended, stop
}

// countAttempt writes the attempt's number to the row, if the pool keeps it there.
func (p *pool) countAttempt(ctx context.Context, j job, claim heldRow, attempt int) (ended result, stop bool) {
	if p.config.Fields.Attempts == "" {
		return ended, false
	}
	if _, err := claim.Update(ctx, ablo.Fields{p.config.Fields.Attempts: attempt}); err != nil {
		return p.stumbled(j, claim, err), true
	}
	return p.checkClaimOutlivesWrite(ctx, j, claim)
}

// checkClaimOutlivesWrite asks, until it has once been so, whether the claim is still held after the count
// of attempts was written. An old server may end a claim at its first write, and no handler could then finish.
func (p *pool) checkClaimOutlivesWrite(ctx context.Context, j job, claim heldRow) (ended result, stop bool) {
	const lossesThatProveIt = 3
	if p.claimsOutliveWrites.Load() {
		return ended, false
	}
	err := claim.Progress(ctx, nil)
	if !errors.Is(err, ablo.ErrClaimLost) {
		p.claimsOutliveWrites.CompareAndSwap(false, err == nil)
		return ended, false
	}
	if p.lostAfterWrite.Add(1) < lossesThatProveIt {
		return p.stumbled(j, claim, err), true
	}
	return result{job: j, fatal: fmt.Errorf("this server ends a claim at its first write, so leave out Fields.Attempts: %w", err)}, true
}

// inspect returns the claimed row, which is nil if it was deleted, and whether it matches the query.
func (p *pool) inspect(ctx context.Context, id string, claim heldRow) (row json.RawMessage, matches bool, err error) {
	row, err = claim.JSON(ctx)
	if errors.Is(err, ablo.ErrNotFound) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	verdict := p.config.Query.TestRow(row)
	if verdict != ablo.AskServer {
		return row, verdict == ablo.Match, nil
	}
	where := append([]ablo.Clause{ablo.Eq("id", id)}, p.config.Query.Where...)
	page, err := p.rows.List(ctx, ablo.Query{Where: where, State: p.config.Query.State, Limit: 1})
	return row, len(page.Rows) > 0, err
}
