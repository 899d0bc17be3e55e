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
	round func(*options) error
	// isThisWork tells an earlier run of this work from another use of its key.
	isThisWork func(*api.CommitRecord) (bool, error)
}

// gaveUp wraps the reason why a round decided to write nothing.
type gaveUp struct{ error }

// untilFresh runs rounds until one is not stale.
func (c *Client) untilFresh(ctx context.Context, o *options, work contest) error {
	if o.Resumes != nil {
		if err := pipeline.CheckResumable(o.Resumes); err != nil {
			return err
		}
	}
	err := c.rounds(ctx, o, work)
	// The earlier call's request may still be on its way, unless its key proved to be another's.
	if o.Resumes != nil && OutcomeOf(err) == NotApplied && !errors.Is(err, ErrKeyReused) {
		return o.stillUnknown(err)
	}
	return err
}

func (c *Client) rounds(ctx context.Context, o *options, work contest) error {
	if err := cmp.Or(o.Err, refuseInTransaction(ctx)); err != nil {
		return invalid(err)
	}
	callersKey := o.keyGiven
	waits := pipeline.Backoff{Min: 4 * time.Millisecond, Max: time.Second}
	for round := 1; ; round++ {
		keptKey := o.Key != ""
		o.sent = pipeline.Result{}
		err := work.round(o)
		if reason, ok := errors.AsType[gaveUp](err); ok {
			reason.error = pipeline.Foreign(reason.error)
			if !keptKey {
				return reason.error
			}
			return c.unlessApplied(ctx, o, work, reason.error)
		}
		refusal, _ := errors.AsType[*Error](err)
		if refusal != nil && refusal.keyReused {
			return c.settleKey(ctx, o, work, refusal.keyOwner, err)
		}
		if refusal == nil || !errors.Is(err, ErrStale) {
			return err
		}
		if round == maxRounds {
			return fmt.Errorf("gave up after %d rounds: %w", round, err)
		}
		// A failure does not spend a key, but a write held back by a 200 may.
		// An automatic key is kept after a lost attempt, to shut out its late copy.
		spent := refusal.Status == http.StatusOK
		if callersKey && spent {
			return err
		}
		if !callersKey && (spent || !keptKey && !o.sent.Doubted) {
			o.Key = ""
		}
		// Rivals need to spread out, so the whole wait is random.
		if ended := pipeline.Sleep(ctx, rand.N(waits.Next())); ended != nil {
			return fmt.Errorf("%w; then: %w", err, ended)
		}
	}
}

// unlessApplied returns reason, unless it is what an earlier run of the work left behind.
func (c *Client) unlessApplied(ctx context.Context, o *options, work contest, reason error) error {
	record, err := commitRecord(ctx, c, o.Key, &options{})
	switch {
	case err == nil:
		return c.settleKey(ctx, o, work, record, reason)
	case ctx.Err() != nil && !errors.Is(reason, ctx.Err()):
		return fmt.Errorf("%w; then: %w", reason, pipeline.ContextError(ctx))
	case isRefused(err) || ctx.Err() != nil:
		return reason // nothing suggests an earlier run
	}
	return o.stillUnknown(fmt.Errorf("%w; and the look-up of an earlier run failed: %w", reason, err))
}

// settleKey returns ErrAlreadyApplied if record is of this work.
func (c *Client) settleKey(ctx context.Context, o *options, work contest, record *api.CommitRecord, otherwise error) error {
	switch done, err := work.isThisWork(record); {
	case err != nil:
		return o.stillUnknown(err)
	case done:
		if record.Status == CommitQueued && !o.acceptQueued { // reads do not show it yet
			if _, err := (Commits{c}).Settle(ctx, o.Key); errors.Is(err, ErrOutcomeUnknown) {
				return o.stillUnknown(err)
			}
		}
		return fmt.Errorf("ablo: %w (%q)", ErrAlreadyApplied, o.Key)
	}
	return otherwise
}

func (o *options) stillUnknown(cause error) error {
	return service.Resumable(o.Key, time.Now(), o.Resumes, cause)
}

// unsettled is for a refusal that the client itself has made, which settles nothing about a call that this one resumes.
func (o *options) unsettled(err error) error {
	if o.Resumes != nil {
		return o.stillUnknown(err)
	}
	return err
}
