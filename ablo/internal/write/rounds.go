package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// maxRounds ends a call that loses every race, after some minutes.
const maxRounds = 200

// job is a read, a decision and a guarded write, repeated while it is stale.
type job struct {
	// operation and model name the work to an observer.
	operation, model string
	// row is the id that the log names, for work on one row.
	row string
	// rounds, if not nil, is the work's own count, for work that also takes part in the rounds of other calls.
	rounds *int
	// round is given a copy of the write, to add its guards to.
	round func(context.Context, *Write) error
	// backoff gives the wait after a stale round. If it is nil or gives zero, the waits grow within this call.
	backoff func(longest time.Duration) time.Duration
	// isThisWork tells an earlier run of this work from another use of its key.
	isThisWork func(*api.CommitRecord) (bool, error)
}

// gaveUp wraps the reason why a round decided to write nothing.
type gaveUp struct{ error }

// GiveUp ends a call with an error from the caller's own function.
func GiveUp(reason error) error { return gaveUp{reason} }

// untilFresh runs rounds until one is not stale.
func (w *Write) untilFresh(ctx context.Context, work job) (err error) {
	ctx, span := w.pipe.BeginRounds(ctx, work.operation, work.model)
	defer span.EndRounds(cmp.Or(work.rounds, &w.round), &err)
	w.nameRow(span, work.row)
	if work.row == "" {
		w.jobSpan = span
	}

	if err := cmp.Or(w.Asked.Err, RefuseInTransaction(ctx)); err != nil {
		return w.refuse(err)
	}
	if w.Asked.Resumes == nil {
		return w.rounds(ctx, work)
	}
	if err := pipeline.CheckResumable(w.Asked.Resumes); err != nil {
		return err
	}
	err = w.rounds(ctx, work)
	// The earlier call's request may still be on its way, unless its key proved to be another's.
	if OutcomeOf(err) == pipeline.NotApplied && !errors.Is(err, pipeline.ErrKeyReused) {
		return w.Unknown(err)
	}
	return err
}

func (w *Write) rounds(ctx context.Context, work job) error {
	waits := pipeline.Backoff{Min: 4 * time.Millisecond, Max: time.Second}
	keyUsed := w.keyGiven() // by a request that may have been applied
	for round := 1; ; round++ {
		w.round = round
		attempt := *w
		attempt.mayBeMarked = w.keyGiven()
		err := work.round(ctx, &attempt)
		w.Key = attempt.Key
		if reason, ok := errors.AsType[gaveUp](err); ok {
			if !keyUsed {
				return pipeline.Foreign(reason.error)
			}
			return w.unlessApplied(ctx, work, pipeline.Foreign(reason.error))
		}
		if record := KeyOwner(err); record != nil {
			return w.settleKey(ctx, work, record, err)
		}
		refused := refusal.Of(err)
		if refused == nil || !errors.Is(err, refusal.ErrStale) {
			return err
		}
		// A refusal does not spend a key, but a write that is held back inside a 200 may.
		spent := refused.Status == http.StatusOK
		switch {
		case round == maxRounds:
			return fmt.Errorf("gave up after %d rounds: %w", round, err)
		case spent && w.keyGiven():
			return err
		}
		// A key is kept after a lost attempt, so that a late copy of it cannot apply as well.
		keyUsed = !spent && (keyUsed || attempt.Sent.Doubted)
		if !keyUsed {
			w.Key = pipeline.NewKey()
		}
		var wait time.Duration
		if refused == w.lostTo { // reads do not show the winner yet
			w.client.lag().sawQueued(time.Since(w.lostAt))
			shortest, _ := w.client.lag().span()
			wait = max(shortest-time.Since(w.lostAt), time.Since(w.lostAt)/2, 5*shortestPollGap)
		} else {
			w.lostTo, w.lostAt = refused, time.Now()
			if work.backoff != nil {
				wait = work.backoff(w.client.lag().longestBackoff())
			}
			wait = cmp.Or(wait, rand.N(waits.Next())) // rivals need to spread out, so the whole wait is random
		}
		if ended := pipeline.Sleep(ctx, wait); ended != nil {
			return fmt.Errorf("%w; then: %w", err, ended)
		}
	}
}

// checkCaughtUp returns the last round's refusal again if row does not show the
// change that it named. A write that is guarded on that read would only be stale too.
func (w *Write) checkCaughtUp(row read.Row) error {
	if w.lostTo == nil || time.Since(w.lostAt) > defaultConfirmWithin {
		return nil
	}
	if slices.ContainsFunc(w.lostTo.Conflicts, func(c api.Conflict) bool { return c.ID == row.ID && c.ObservedSyncID > row.Stamp }) {
		return w.lostTo
	}
	return nil
}

// unlessApplied is for a caller's function that has failed with reason. It may have failed only because
// an earlier delivery already did the work, so that delivery's commit is looked for first.
func (w *Write) unlessApplied(ctx context.Context, work job, reason error) error {
	use, err := w.earlierRun(ctx)
	switch {
	case use != nil:
		return w.settleKey(ctx, work, use.record, reason)
	case err == nil:
		return reason
	case ctx.Err() != nil && !errors.Is(reason, ctx.Err()):
		return fmt.Errorf("%w; then: %w", reason, pipeline.ContextError(ctx))
	case refusal.NoAccess(err) || ctx.Err() != nil:
		return reason // nothing suggests an earlier run
	}
	return w.Unknown(fmt.Errorf("%w; and the look-up of an earlier run failed: %w", reason, err))
}

// settleKey returns ErrAlreadyApplied if record is of this work.
func (w *Write) settleKey(ctx context.Context, work job, record *api.CommitRecord, otherwise error) error {
	switch done, err := work.isThisWork(record); {
	case err != nil:
		return w.Unknown(err)
	case done:
		if record.Status == api.CommitStatusQueued && !w.Asked.AcceptQueued { // reads do not show it yet
			if _, err := w.client.Settle(ctx, read.Reader{Pipe: w.pipe}, w.Key); errors.Is(err, pipeline.ErrOutcomeUnknown) {
				return w.Unknown(err)
			}
		}
		return fmt.Errorf("ablo: %w (%q)", refusal.ErrAlreadyApplied, w.Key)
	}
	return otherwise
}

// refusesShape reports whether a server will take no such request from this key, whatever the rows hold.
func refusesShape(refused *refusal.Error) bool {
	return refusal.NoAccess(refused) || refused.Status == http.StatusBadRequest || refused.Status == http.StatusUnprocessableEntity
}

func premisesOn(rows []*read.Target) []api.ReadGuard {
	premises := make([]api.ReadGuard, len(rows))
	for i, row := range rows {
		premises[i] = api.ReadGuard{Model: row.Model, ID: row.ID, ReadAt: row.Stamp}
	}
	return premises
}
