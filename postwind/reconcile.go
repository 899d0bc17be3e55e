package postwind

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/surewrite/surewrite/internal/pipeline"
)

// ReconcileOption adjusts [Reconcile].
type ReconcileOption func(*reconciling) error

type reconciling struct {
	businessKey string
	firstRun    bool
	settle      time.Duration
	maxActs     int
}

// BusinessKey makes [Reconcile] safe across a restart. It then looks before it
// first acts, for the whole settling time unless you pass [FirstRun], and
// derives every idempotency key from this one.
func BusinessKey(key string) ReconcileOption {
	return func(r *reconciling) error {
		r.businessKey = key
		return service.CheckKey(key)
	}
}

// FirstRun says whether no earlier run has acted lately under the
// [BusinessKey], as on a job's first delivery. If so, one look is enough before acting.
func FirstRun(first bool) ReconcileOption {
	return func(r *reconciling) error {
		r.firstRun = first
		return nil
	}
}

// SettleTime sets how long a write in doubt is given to show up before
// [Reconcile] takes it as not applied. The default is 30 seconds. A write that
// shows later than this is duplicated.
func SettleTime(d time.Duration) ReconcileOption {
	return func(r *reconciling) error {
		r.settle = d
		if d <= 0 {
			return fmt.Errorf("SettleTime needs a time above zero, not %v", d)
		}
		return nil
	}
}

// MaxActs sets how often [Reconcile] may act. The default is 5.
func MaxActs(n int) ReconcileOption {
	return func(r *reconciling) error {
		r.maxActs = n
		if n < 1 {
			return fmt.Errorf("MaxActs must be at least 1, not %d", n)
		}
		return nil
	}
}

// Reconcile carries out an action once, in spite of unknown outcomes. When act
// gives [ErrOutcomeUnknown], it calls look until that finds the result or the
// settling time has passed, and only then acts again, under a new key.
//
// act should pass its key to [IdempotencyKey], along with [NoResend]. An action
// that takes no key, such as an MCP tool call, ignores it and wraps
// ErrOutcomeUnknown when it gets no answer. look must find what this action
// made and nothing else, by a unique name for instance.
//
// If a look fails, the context ends or [MaxActs] is reached, the outcome stays unknown.
// An [APIKey] that is found without its secret gives a [*LostSecretError].
func Reconcile[T any](ctx context.Context,
	act func(ctx context.Context, key string) (T, error),
	look func(ctx context.Context) (result T, found bool, err error),
	opts ...ReconcileOption,
) (T, error) {
	var none T
	r := reconciling{settle: pipeline.DefaultSettleTime, maxActs: 5}
	if err := pipeline.Apply(&r, opts); err != nil {
		return none, invalid(err)
	}
	if act == nil || look == nil {
		return none, invalid(errors.New("both act and look are needed by Reconcile"))
	}
	var doubt *UnknownOutcomeError
	patience := r.settle
	if r.businessKey != "" {
		doubt = &UnknownOutcomeError{IdempotencyKey: r.businessKey, Err: errors.New("postwind: an earlier run may have acted")}
		if r.firstRun {
			patience = 0
		}
	}
	for acts := 0; ; acts, patience = acts+1, r.settle {
		if doubt != nil {
			result, found, err := pipeline.LookFor(ctx, look, patience)
			switch {
			case err != nil:
				doubt.Err = fmt.Errorf("%w; the look-up failed: %w", doubt.Err, err)
				return none, doubt
			case found:
				return recovered(result)
			case acts == r.maxActs:
				doubt.Err = fmt.Errorf("nothing showed after %d acts; the last: %w", acts, doubt.Err)
				return none, doubt
			}
		}
		key := r.key(acts)
		result, err := act(ctx, key)
		if OutcomeOf(err) == Applied || acts == 0 && r.businessKey == "" && !errors.Is(err, ErrOutcomeUnknown) {
			return result, err
		}
		if !errors.Is(err, ErrOutcomeUnknown) {
			return afterRefusal(ctx, look, doubt, err)
		}
		if unknown, ok := errors.AsType[*UnknownOutcomeError](err); ok {
			err = unknown.Err // its advice to resume no longer holds
		}
		doubt = &UnknownOutcomeError{IdempotencyKey: key, Err: err}
	}
}

// afterRefusal looks once more, since an earlier act that showed late may be why this one was refused.
func afterRefusal[T any](ctx context.Context, look func(context.Context) (T, bool, error), doubt *UnknownOutcomeError, refusal error) (T, error) {
	var none T
	switch result, found, err := pipeline.LookFor(ctx, look, 0); {
	case err != nil:
		doubt.Err = fmt.Errorf("%w; the look-up failed: %w", refusal, err)
		return none, doubt
	case found:
		return recovered(result)
	}
	return none, refusal
}

// recovered returns what a look found. An API key without its secret is no success.
func recovered[T any](result T) (T, error) {
	if key, ok := any(result).(APIKey); ok && key.Key.Reveal() == "" {
		return *new(T), &LostSecretError{ID: key.ID}
	}
	return result, nil
}

func (r reconciling) key(acts int) string {
	switch {
	case r.businessKey == "":
		return pipeline.NewKey()
	case acts == 0:
		return r.businessKey
	}
	return Key(r.businessKey, "reconcile", strconv.Itoa(acts))
}
