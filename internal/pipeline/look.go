package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

const (
	// DefaultSettleTime is how long a write in doubt is given to show.
	// Guess: one that has not shown by then never will.
	DefaultSettleTime = 30 * time.Second
	// glanceTime bounds a look that must not hold the call up.
	glanceTime = 5 * time.Second
	// maxWatchedRuns bounds the attempts that may have run, since each costs a settling time.
	maxWatchedRuns = 5
)

// ErrCannotTell from a [Look] means that the server answered, and that asking again would show no more.
var ErrCannotTell = errors.New("the server does not show whether the write ran")

// Look says whether a write's effect is there, with the answer that shows it.
// An error means that it saw nothing certain.
type Look func(context.Context) (seen Reply, found bool, err error)

// Watcher is a [Policy] with keyed writes that their key alone cannot keep from running twice.
type Watcher interface {
	// LookAt returns the look that guards req, or nil if it needs none.
	LookAt(via *Pipeline, req *http.Request) Look
}

// LookFor looks until it finds or fails. Its last look begins after patience has run out.
func LookFor[T any](ctx context.Context, look func(context.Context) (T, bool, error), patience time.Duration) (result T, found bool, err error) {
	waits := Backoff{Min: 200 * time.Millisecond, Max: 5 * time.Second}
	for end := time.Now().Add(patience); ; {
		last := !time.Now().Before(end)
		result, found, err = look(ctx)
		if found || last || err != nil {
			return result, found, err
		}
		if err := Sleep(ctx, min(waits.Next(), time.Until(end))); err != nil {
			return result, false, err
		}
	}
}

// carryOut makes the call's attempts, guarded by a look if its route has one.
func (r *run) carryOut(ctx context.Context) error {
	if watcher, ok := r.service.Policy.(Watcher); ok && r.kind == Keyed {
		r.look = watcher.LookAt(r.Pipeline, r.call.HTTP)
	}
	if r.look == nil {
		return r.attempts(ctx)
	}
	key := r.result.Key
	err := r.watchedAttempts(ctx)
	// The call can always be resumed, because a resumed call looks before it sends.
	// Report the caller's key, and not one derived to replace a stuck key.
	r.result.Key, r.last.KeySpent = key, false
	return err
}

// watchedAttempts repeats a write that may have run only after its effect has
// stayed away for the whole settling time. One look would not do: the write may
// still be at work, and fail after its effect, which frees its key.
func (r *run) watchedAttempts(ctx context.Context) error {
	if r.call.Resumes == nil && r.call.Key != "" { // an earlier delivery may have run
		seen, found, err := r.look(ctx)
		if err != nil && !errors.Is(err, ErrCannotTell) {
			return fmt.Errorf("%s: nothing was sent, because the look for an earlier run failed: %w", r.service.Name, err)
		}
		if found {
			return r.acceptSeen(seen)
		}
	}
	failure := errors.New("an earlier call may have run")
	runs := 0 // attempts that may have run
	busy := 0 // answers in a row that said that the key is in use
	for {
		// A key that is busy before and after a settling time was left stuck by an earlier attempt.
		foundStuck := busy == 2
		if r.doubt != NoDoubt {
			patience := cmp.Or(r.call.SettleTime, DefaultSettleTime)
			if foundStuck {
				// Or another delivery has only just taken it, so that one gets time to show as well.
				patience = atMostHalfOfTimeLeft(ctx, patience)
			}
			seen, found, err := LookFor(ctx, r.look, max(patience, r.last.RetryAfter))
			if err != nil {
				return fmt.Errorf("%w; not sent again, since the look showed nothing certain: %w", failure, err)
			}
			if found {
				return r.acceptSeen(seen)
			}
			r.result.Runs = 0
		}
		if r.last.KeyStuck || foundStuck {
			// The new key is derived from the old, so that two deliveries of one job pick the same.
			r.result.Key = Key(r.result.Key, "again")
			busy = 0
		}
		r.last = Verdict{}
		failure = r.attempts(ctx)
		if failure == nil || r.doubt == NoDoubt {
			return failure
		}
		if r.last.Raises == KeyBusy {
			busy++
		} else {
			runs, busy = runs+1, 0
		}
		if runs == maxWatchedRuns || !r.mayRunAgain() {
			if seen, found := r.glance(ctx); found {
				return r.acceptSeen(seen)
			}
			return failure
		}
	}
}

// mayRunAgain reports whether the last attempt left a doubt that a look and a resend can settle.
func (r *run) mayRunAgain() bool {
	return r.last.Raises != NoDoubt && (r.last.Resend || r.last.KeySpent) && !r.call.NoResend &&
		r.failures < r.config.retry.MaxAttempts && r.last.RetryAfter <= r.config.retry.MaxWait
}

// atMostHalfOfTimeLeft shortens limit so that the caller keeps time for what follows.
func atMostHalfOfTimeLeft(ctx context.Context, limit time.Duration) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(limit, time.Until(deadline)/2)
	}
	return limit
}

// glance looks once, and briefly.
func (r *run) glance(ctx context.Context) (seen Reply, found bool) {
	ctx, cancel := context.WithTimeout(ctx, atMostHalfOfTimeLeft(ctx, glanceTime))
	defer cancel()
	seen, found, err := r.look(ctx)
	return seen, found && err == nil
}

// acceptSeen ends the call with the look's answer in place of the write's.
func (r *run) acceptSeen(seen Reply) error {
	r.result.Status, r.result.Header = seen.Status, seen.Header
	if err := r.call.Accept(seen); err != nil {
		r.doubt = max(r.doubt, MayHaveRun)
		return r.describe(fmt.Errorf("a look found the write, but its answer does not decode: %w", err))
	}
	return nil
}
