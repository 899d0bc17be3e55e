package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// run is the state of one call across its attempts.
type run struct {
	*Pipeline
	call      Call
	kind      Kind
	result    Result
	doubt     Doubt
	last      Verdict
	failures  int
	backoff   Backoff
	confirmBy time.Time
	firstSent time.Time
	sentAs    string // the caller that carries the write
	look      Look   // guards each repeat of the write, if its route has one
	confirmed bool   // the one extra attempt of Verdict.Confirms is spent
}

// Send makes attempts until the call succeeds, is refused for good or runs out
// of attempts or time. A write that may have been applied ends in an
// [*UnknownOutcomeError]; any other error means that it was not.
func (p *Pipeline) Send(ctx context.Context, call Call) (result Result, err error) {
	var span *Span
	if !call.OwnSpan {
		ctx, span = p.BeginRequest(ctx, call.HTTP, &call.Options)
	}
	defer span.EndRequest(&result, &err)

	err = cmp.Or(call.Request.Err, call.Options.Err)
	if err != nil {
		err = call.Invalid(p.service, err)
	} else {
		result, err = p.send(ctx, call)
	}
	if call.Capture != nil {
		call.Capture(result)
	}
	return result, err
}

func (p *Pipeline) send(ctx context.Context, call Call) (Result, error) {
	retry := p.config.retry
	r := run{
		Pipeline: p,
		call:     call,
		kind:     p.kindOf(call.HTTP),
		backoff:  Backoff{Min: retry.MinWait, Max: retry.MaxWait},
	}
	if call.Harmless {
		r.kind = Read
	}
	if r.kind == Keyed {
		r.result.Key = call.Key
		if call.Key == "" {
			r.result.Key = NewKey()
		}
	}
	if err := r.resume(); err != nil {
		return r.result, err
	}
	err := r.carryOut(ctx)
	if err != nil && r.doubt != NoDoubt {
		err = r.unknown(err)
	}
	return r.result, err
}

func (r *run) attempts(ctx context.Context) error {
	var expired string // the credential that the server called expired; it is renewed once
	for {
		if err := ContextError(ctx); err != nil {
			return r.interrupted(err)
		}
		authorization, err := r.authorize(ctx, expired)
		if err != nil {
			return r.interrupted(err)
		}
		if r.last.Expired && authorization == expired {
			return r.last.Err // there is no fresher key
		}
		window, err := r.admit(ctx)
		if err != nil {
			return r.interrupted(fmt.Errorf("%w: %w", ErrRateLimited, err))
		}
		if err := r.announceAttempt(); err != nil {
			r.pacer.done(window, Reply{}, Verdict{}, 0)
			return r.interrupted(err)
		}
		r.result.Attempts++
		verdict := r.attempt(ctx, authorization, window)
		if verdict.Err == nil {
			r.result.Runs++
			return nil
		}
		r.record(verdict)
		if verdict.Expired && expired == "" {
			expired = authorization
			continue
		}
		wait, again := r.nextWait()
		if !again {
			return verdict.Err
		}
		if verdict.Raises == Accepted {
			once := r.Once(min(r.config.retry.AttemptTimeout, r.call.ConfirmWithin))
			if r.call.Follow(ctx, once, r.result.SentAt, r.confirmBy) {
				r.result.Runs++
				return nil
			}
			continue
		}
		if ctx.Err() == nil {
			r.observeRetry(ctx, wait)
		}
		slept := time.Now()
		_ = Sleep(ctx, wait) // the loop's first check reports an ended context
		if errors.Is(verdict.Err, ErrRateLimited) {
			r.waitedForLimit(slept)
		}
	}
}

func (r *run) waitedForLimit(since time.Time) { r.result.RateLimitWait += time.Since(since) }

// admit waits for the pacer, but a resumed call no longer than its key is safe.
func (r *run) admit(ctx context.Context) (window int, err error) {
	if r.Observed() {
		defer r.waitedForLimit(time.Now())
	}
	if r.call.Resumes != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, r.call.Resumes.ResumeBefore)
		defer cancel()
	}
	return r.pacer.admit(ctx, &r.call.Options, r.result.Attempts > 0, r.config.retry.MaxWait)
}

// interrupted keeps the last attempt's error beside what ended the call.
func (r *run) interrupted(err error) error {
	if r.last.Err == nil {
		return fmt.Errorf("%s: %w", r.service.Name, err)
	}
	if errors.Is(r.last.Err, err) {
		return r.last.Err
	}
	return fmt.Errorf("%w; then: %w", r.last.Err, err)
}

// record adds an attempt's verdict to the call. Once the write may have been
// applied, that doubt stays until a later verdict disproves it.
func (r *run) record(verdict Verdict) {
	verdict.KeySpent = verdict.KeySpent || r.last.KeySpent
	r.last, r.result.RetryAfter = verdict, verdict.RetryAfter
	r.result.Doubted = r.result.Doubted || verdict.Raises != NoDoubt && verdict.Raises != Accepted
	if r.kind == Read {
		return
	}
	if verdict.Raises != NoDoubt {
		r.result.UnansweredAt = time.Now()
	}
	// "Key in use" shows that some request ran. It is counted only if none of ours was.
	if verdict.Raises == MayHaveRun || verdict.Raises == KeyBusy && r.result.Runs == 0 {
		r.result.Runs++
	}
	if verdict.Settles >= r.doubt {
		r.doubt = NoDoubt
	}
	r.doubt = max(r.doubt, verdict.Raises)
}

// nextWait says whether to make another attempt, and after how long.
func (r *run) nextWait() (time.Duration, bool) {
	if r.last.Raises == Accepted {
		if r.confirmBy.IsZero() {
			r.confirmBy = time.Now().Add(r.call.ConfirmWithin)
		}
		r.failures = 0
		r.backoff.Reset()
		return 0, time.Now().Before(r.confirmBy)
	}
	if r.last.Confirms && !r.confirmed {
		r.confirmed = true
		return 0, true
	}
	// The write has been taken, so a repeat that only asks for its confirmation uses up no attempt.
	if left := time.Until(r.confirmBy); r.doubt == Accepted && r.last.Resend && r.last.RetryAfter < left {
		return min(r.last.RetryAfter+r.backoff.Next(), left), true
	}
	r.failures++
	switch {
	case !r.last.Resend,
		r.look != nil && r.last.Raises != NoDoubt, // a look comes first
		r.doubt > EarlierCall && (r.kind == Once || r.call.NoResend),
		r.failures >= r.config.retry.MaxAttempts,
		r.last.RetryAfter > r.config.retry.MaxWait:
		return 0, false
	}
	// The backoff is added so that callers who were told the same time do not return together.
	return min(r.last.RetryAfter+r.backoff.Next(), r.config.retry.MaxWait), true
}
