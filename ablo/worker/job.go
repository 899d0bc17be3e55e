package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/surewrite/surewrite/ablo"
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

// job is one try of a row.
type job struct {
	id string
	// failures counts those that this process has seen.
	failures int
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
	fatal error
}

// jobs is the part of a pool that knows the row type.
type jobs[T any] struct {
	model  *ablo.Model[T]
	pool   *pool
	handle func(context.Context, *ablo.Claim[T]) error
}

func (js jobs[T]) try(j job) result {
	// The claim outlives the handler's context, so that it is renewed until the handler has returned.
	holding, drop := context.WithCancel(context.WithoutCancel(j.taking))
	defer drop()
	keep := context.AfterFunc(j.taking, drop)
	own := []ablo.ClaimOption{ablo.TTL(js.pool.config.TTL), ablo.Description(js.pool.fleet.self)}
	claim, err := js.model.TryClaim(holding, j.id, slices.Concat(js.pool.config.Claim, own)...)
	stillTaking := keep()
	if err == nil {
		defer claim.Release()
	}
	switch refusal, _ := errors.AsType[*ablo.Error](err); {
	case !stillTaking:
		return result{job: j}
	case errors.Is(err, ablo.ErrNotFound):
		return result{job: j, raced: true}
	case errors.Is(err, ablo.ErrClaimed):
		lost := result{job: j, raced: true, held: true}
		if refusal != nil && refusal.HeldByClaim != nil {
			lost.rival = refusal.HeldByClaim.Description
		}
		return lost
	case errors.Is(err, ablo.ErrInvalid) && refusal == nil:
		return result{job: j, fatal: err}
	case err != nil:
		return js.pool.failed(j, j.failures+1, err)
	}
	return js.pool.work(j, claim, func(ctx context.Context) error { return js.handle(ctx, claim) })
}

// heldRow is what the pool needs of a claim.
type heldRow interface {
	Context() context.Context
	Progress(context.Context, ablo.Fields) error
	JSON(context.Context) (json.RawMessage, error)
	Update(context.Context, ablo.Fields, ...ablo.CallOption) (ablo.Receipt, error)
}

// work checks the fresh row, runs the handler and records how that went.
func (p *pool) work(j job, claim heldRow, handle func(context.Context) error) result {
	ctx, cancel := context.WithCancel(claim.Context())
	defer cancel()
	defer context.AfterFunc(j.working, cancel)()

	row, matches, err := p.inspect(ctx, j.id, claim)
	before := p.readRecord(row)
	switch err = cmp.Or(err, before.unreadable); {
	case err != nil:
		return p.failed(j, j.failures+1, err)
	case !matches:
		return result{job: j, raced: true}
	case before.notBefore.After(time.Now()):
		return result{job: j, notBefore: before.notBefore}
	}
	attempt := max(before.attempts, j.failures) + 1
	if p.config.Fields.Attempts != "" {
		attempt = before.attempts + 1
	}
	counting, ended, stop := p.begin(ctx, j, claim, attempt)
	if stop {
		return ended
	}
	failure := p.slots.run(2*counting, func() error { return p.call(ctx, handle) })
	p.slots.free()
	if p.config.Fields != (Fields{}) {
		takeBack := p.slots.lend() // the next row need not wait for this one's record
		defer takeBack()
	}
	return p.conclude(j, claim, attempt, failure)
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
		return p.failed(j, j.failures+1, err), true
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
		return p.failed(j, j.failures+1, err), true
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

// call runs the handler on a goroutine of its own, so that runtime.Goexit is a failure like a panic.
func (p *pool) call(ctx context.Context, handle func(context.Context) error) error {
	if p.config.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.config.Timeout)
		defer cancel()
	}
	ended := make(chan error)
	go func() {
		err := errors.New("the handler ended its goroutine")
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
			}
			ended <- err
		}()
		err = handle(ctx)
	}()
	return <-ended
}

// conclude turns what the handler returned into the row's record and its next try.
func (p *pool) conclude(j job, claim heldRow, attempt int, failure error) result {
	ctx, cancel := context.WithTimeout(claim.Context(), recordTime)
	defer cancel()
	row, matches, err := p.inspect(ctx, j.id, claim)
	if err != nil {
		return p.failed(j, attempt, errors.Join(failure, err))
	}
	var outcome result
	var record record
	switch pause, isSnooze := errors.AsType[snoozed](failure); {
	case !matches:
		outcome = result{job: j, finished: true}
		if failure != nil {
			p.config.Logger.Warn("worker: the handler failed after it had finished its row", "row", j.id, "error", failure)
		}
	case isSnooze:
		outcome = result{job: j, notBefore: time.Now().Add(max(time.Duration(pause), minWait))}
		record.attempts, record.notBefore = attempt-1, outcome.notBefore
	case j.working.Err() != nil && errors.Is(failure, context.Canceled):
		outcome, record.attempts = result{job: j}, attempt-1 // a shutdown is not the row's fault
	case errors.Is(failure, errGaveUp) || p.config.Fields.Attempts != "" && attempt >= p.config.MaxAttempts:
		record.attempts, record.failure = max(attempt, p.config.MaxAttempts), cmp.Or(failure, errStillMatches)
		outcome = result{job: j, notBefore: never}
		p.config.Logger.Error("worker: gave a row up", "row", j.id, "attempt", attempt, "error", record.failure)
		if p.config.OnGiveUp != nil {
			p.config.OnGiveUp(ctx, j.id, record.failure)
		}
	default:
		record.attempts, record.failure = attempt, cmp.Or(failure, errStillMatches)
		outcome = p.failed(j, attempt, record.failure)
		record.notBefore = outcome.notBefore
	}
	if patch := p.recordPatch(row, record, !matches); len(patch) > 0 {
		p.writeRecord(j, claim, patch)
	}
	return outcome
}

// writeRecord updates the pool's own fields, even after the grace time.
func (p *pool) writeRecord(j job, claim heldRow, patch ablo.Fields) {
	ctx, cancel := context.WithTimeout(claim.Context(), recordTime)
	defer cancel()
	if _, err := claim.Update(ctx, patch); err != nil {
		p.config.Logger.Warn("worker: could not record a try in its row", "row", j.id, "error", err)
	}
}

// failed logs a row's nth failure, and backs it off.
func (p *pool) failed(j job, n int, err error) result {
	wait := max(p.config.Backoff(n), minWait)
	p.config.Logger.Warn("worker: a row failed, and will be tried again", "row", j.id, "attempt", n, "wait", wait, "error", err)
	j.failures = n
	return result{job: j, notBefore: time.Now().Add(wait)}
}
