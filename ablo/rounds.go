package ablo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// maxRounds ends a call that loses every race, after about a minute and a half.
const maxRounds = 200

// contest is a read, a decision and a guarded write, repeated while it is stale.
type contest struct {
	// round is given a copy of the write, to add its guards to.
	round func(*write) error
	// isThisWork tells an earlier run of this work from another use of its key.
	isThisWork func(*api.CommitRecord) (bool, error)
}

// gaveUp wraps the reason why a round decided to write nothing.
type gaveUp struct{ error }

// untilFresh runs rounds until one is not stale.
func (w *write) untilFresh(ctx context.Context, work contest) error {
	if err := cmp.Or(w.asked.Err, refuseInTransaction(ctx)); err != nil {
		return w.refuse(err)
	}
	if w.asked.Resumes == nil {
		return w.rounds(ctx, work)
	}
	if err := pipeline.CheckResumable(w.asked.Resumes); err != nil {
		return err
	}
	err := w.rounds(ctx, work)
	// The earlier call's request may still be on its way, unless its key proved to be another's.
	if OutcomeOf(err) == NotApplied && !errors.Is(err, ErrKeyReused) {
		return w.unknown(err)
	}
	return err
}

func (w *write) rounds(ctx context.Context, work contest) error {
	waits := pipeline.Backoff{Min: 4 * time.Millisecond, Max: time.Second}
	keyUsed := w.keyGiven() // by a request that may have been applied
	for round := 1; ; round++ {
		attempt := *w
		err := work.round(&attempt)
		w.key = attempt.key
		if reason, ok := errors.AsType[gaveUp](err); ok {
			if !keyUsed {
				return pipeline.Foreign(reason.error)
			}
			return w.unlessApplied(ctx, work, pipeline.Foreign(reason.error))
		}
		if record := keyOwner(err); record != nil {
			return w.settleKey(ctx, work, record, err)
		}
		refusal, _ := errors.AsType[*Error](err)
		if refusal == nil || !errors.Is(err, ErrStale) {
			return err
		}
		// A refusal does not spend a key, but a write that is held back inside a 200 may.
		spent := refusal.Status == http.StatusOK
		switch {
		case round == maxRounds:
			return fmt.Errorf("gave up after %d rounds: %w", round, err)
		case spent && w.keyGiven():
			return err
		}
		// A key is kept after a lost attempt, so that a late copy of it cannot apply as well.
		keyUsed = !spent && (keyUsed || attempt.sent.Doubted)
		if !keyUsed {
			w.key = pipeline.NewKey()
		}
		// Rivals need to spread out, so the whole wait is random.
		if ended := pipeline.Sleep(ctx, rand.N(waits.Next())); ended != nil {
			return fmt.Errorf("%w; then: %w", err, ended)
		}
	}
}

// unlessApplied returns reason, unless it is what an earlier run of the work left behind.
func (w *write) unlessApplied(ctx context.Context, work contest, reason error) error {
	record, err := reader{pipe: w.pipe}.record(ctx, w.key)
	switch {
	case err == nil:
		return w.settleKey(ctx, work, record, reason)
	case ctx.Err() != nil && !errors.Is(reason, ctx.Err()):
		return fmt.Errorf("%w; then: %w", reason, pipeline.ContextError(ctx))
	case isRefused(err) || ctx.Err() != nil:
		return reason // nothing suggests an earlier run
	}
	return w.unknown(fmt.Errorf("%w; and the look-up of an earlier run failed: %w", reason, err))
}

// settleKey returns ErrAlreadyApplied if record is of this work.
func (w *write) settleKey(ctx context.Context, work contest, record *api.CommitRecord, otherwise error) error {
	switch done, err := work.isThisWork(record); {
	case err != nil:
		return w.unknown(err)
	case done:
		if record.Status == CommitQueued && !w.asked.acceptQueued { // reads do not show it yet
			if _, err := w.client.settle(ctx, reader{pipe: w.pipe}, w.key); errors.Is(err, ErrOutcomeUnknown) {
				return w.unknown(err)
			}
		}
		return fmt.Errorf("ablo: %w (%q)", ErrAlreadyApplied, w.key)
	}
	return otherwise
}
