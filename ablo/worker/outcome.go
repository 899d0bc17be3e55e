package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

// conclude turns what the handler returned into the row's record, its next state, and the code of the job's span.
func (p *pool) conclude(j job, claim heldRow, attempt int, failure error) (_ result, code string) {
	cutShort := j.working.Err() != nil
	pause, isSnooze := errors.AsType[snoozed](failure)
	inDoubt := errors.Is(failure, ablo.ErrOutcomeUnknown)
	isLast := attempt >= p.config.MaxAttempts || errors.Is(failure, errGaveUp)

	ctx, cancel := context.WithTimeout(claim.Context(), recordTime)
	defer cancel()
	row, matches, err := p.inspect(ctx, j.id, claim)
	if err == nil && matches && (inDoubt || isLast && !isSnooze && !cutShort) {
		// A write whose reply was lost may have finished the row.
		if err = claim.settle(ctx); err == nil || errors.Is(err, ablo.ErrNotFound) {
			row, matches, err = p.inspect(ctx, j.id, claim)
		}
	}
	switch {
	case err == nil && !matches:
		if inDoubt {
			failure = nil
		}
		if failure != nil {
			p.log(slog.LevelError, "worker: the handler failed after its row had left the query, so the row is not tried again", "row", j.id, "error", failure)
		}
		// The values stand if the reset loses the claim, and the row cannot be looked at again.
		finished := result{job: j, finished: true, values: p.readRecord(row).values, asOf: claim.position()}
		p.writeRecord(j, claim, p.recordPatch(row, record{failure: failure}, true))
		return finished, codeOf(failure)
	case cutShort:
		p.keep(j, claim, record{attempts: attempt - 1})
		return result{job: j}, "canceled"
	case isSnooze:
		due := time.Now().Add(max(time.Duration(pause), minWait))
		p.keep(j, claim, record{attempts: attempt - 1, notBefore: due})
		return result{job: j, notBefore: due}, "snoozed"
	case err != nil:
		// The row may be finished, so the next claim decides whether to give it up.
		j.failures, j.unrecorded = attempt, errors.Join(failure, err)
		return p.backOff(j, attempt, j.unrecorded), codeOf(j.unrecorded)
	}
	failure = cmp.Or(failure, errStillMatches)
	if isLast {
		return p.giveUp(j, claim, attempt, failure), "gave_up"
	}
	j.failures = attempt
	outcome := p.backOff(j, attempt, failure)
	p.keep(j, claim, record{attempts: attempt, notBefore: outcome.notBefore, failure: failure})
	return outcome, codeOf(failure)
}

func codeOf(failure error) string {
	switch {
	case failure == nil:
		return ""
	case errors.Is(failure, errPanic):
		return "panic"
	}
	return "failed"
}

// stumbled handles the failure of a request of the pool's own. An outage gives no row up.
func (p *pool) stumbled(j job, claim heldRow, err error) result {
	if isLasting(err) {
		return p.failed(j, claim, j.failures+1, err)
	}
	j.setbacks++
	return p.backOff(j, j.setbacks, err)
}

// failed counts, in this process, a row's nth failure to reach the handler. claim may be nil.
func (p *pool) failed(j job, claim heldRow, n int, err error) result {
	j.failures = n
	if n >= p.config.MaxAttempts {
		return p.giveUp(j, claim, n, err)
	}
	return p.backOff(j, n, err)
}

// backOff logs a row's nth failure, and makes the row wait.
func (p *pool) backOff(j job, n int, err error) result {
	chosen := make(chan time.Duration, 1)
	wait := doubling(n)
	if p.callHook("Backoff", func() { chosen <- p.config.Backoff(n) }) {
		wait = max(<-chosen, minWait)
	}
	p.log(slog.LevelWarn, "worker: a row failed, and will be tried again", "row", j.id, "attempt", n, "wait", wait, "error", err)
	return result{job: j, notBefore: time.Now().Add(wait)}
}

// giveUp is the only way to give a row up. claim may be nil.
func (p *pool) giveUp(j job, claim heldRow, attempt int, reason error) result {
	p.log(slog.LevelError, "worker: gave a row up", "row", j.id, "attempt", attempt, "error", reason)
	j.history = history{}
	r := result{job: j, notBefore: never}
	if claim != nil {
		r = p.recordGiveUp(j, claim, giveUpRecord{attempt: attempt, reason: reason})
	}
	r.gaveUp = reason
	return r
}

// giveUpRecord is what a row is to show of its give-up.
type giveUpRecord struct {
	attempt int
	reason  error
	// reported says that OnGiveUp has had the row.
	reported bool
}

// recordGiveUp raises the count past MaxAttempts, which tells a row that was given up from one whose last try died.
// Until that write succeeds other processes would try the row again, so after an outage it is repeated.
func (p *pool) recordGiveUp(j job, claim heldRow, g giveUpRecord) result {
	count := p.config.MaxAttempts + 1
	if g.reported {
		count++
	}
	if p.keep(j, claim, record{attempts: count, failure: g.reason}) || p.config.Fields.Attempts == "" {
		j.history = history{}
		return result{job: j, notBefore: never}
	}
	g.reported = p.config.OnGiveUp != nil // it is called before the row's next try
	j.owed = &g
	j.setbacks++
	return result{job: j, notBefore: time.Now().Add(doubling(j.setbacks))}
}

// keep writes the record of a row that is not finished. It returns false after a failure that may pass.
func (p *pool) keep(j job, claim heldRow, r record) (done bool) {
	row, err := p.lastLook(claim)
	if err != nil {
		return isLasting(err)
	}
	return p.writeRecord(j, claim, p.recordPatch(row, r, false))
}

// writeRecord updates the pool's own fields, even after the grace time. It returns false after a failure that may pass.
func (p *pool) writeRecord(j job, claim heldRow, patch ablo.Fields) (done bool) {
	if len(patch) == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(claim.Context(), recordTime)
	defer cancel()
	_, err := claim.Update(ctx, patch)
	if err != nil {
		p.log(slog.LevelWarn, "worker: could not record a try in its row", "row", j.id, "error", err)
	}
	return err == nil || isLasting(err)
}
