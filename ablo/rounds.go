package ablo

import (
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
	if o.err != nil {
		return prefixed(o.err)
	}
	callersKey := o.key != ""
	waits := pipeline.Backoff{Min: 4 * time.Millisecond, Max: time.Second}
	for round := 1; ; round++ {
		err := work.round(o)
		if reason, ok := errors.AsType[gaveUp](err); ok {
			if !callersKey {
				return reason.error
			}
			return c.unlessApplied(ctx, o.key, work, reason.error)
		}
		refusal, _ := errors.AsType[*Error](err)
		if refusal != nil && refusal.keyReused {
			return work.settle(o.key, refusal.keyOwner, err)
		}
		if !errors.Is(err, ErrStale) {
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
		if !callersKey && (spent || !o.sent.Doubted) {
			o.key = ""
		}
		// Rivals need to spread out, so the whole wait is random.
		if ended := pipeline.Sleep(ctx, rand.N(waits.Next())); ended != nil {
			return fmt.Errorf("%w; then: %w", err, ended)
		}
	}
}

// unlessApplied returns reason, unless it is what an earlier run of the work left behind.
func (c *Client) unlessApplied(ctx context.Context, key string, work contest, reason error) error {
	if ctx.Err() != nil {
		return reason
	}
	record, err := commitRecord(ctx, c, key, &options{})
	if err != nil && !isRefused(err) {
		return earlierRunUnknown(key, reason, err)
	}
	return work.settle(key, record, reason)
}

func (work contest) settle(key string, record *api.CommitRecord, otherwise error) error {
	switch done, err := work.isThisWork(record); {
	case err != nil:
		return earlierRunUnknown(key, otherwise, err)
	case done:
		return fmt.Errorf("ablo: %w (%q)", ErrAlreadyApplied, key)
	}
	return otherwise
}

func earlierRunUnknown(key string, reason, lookup error) error {
	return service.Resumable(key, time.Now(), fmt.Errorf("%w; and the look-up of an earlier run failed: %w", reason, lookup))
}
