package ablo

import (
	"cmp"
	"context"
	"errors"

	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// lock takes the turn to write through the claim. It refuses a write that would wait for itself.
func (c *anyClaim) lock(ctx context.Context) error {
	if err := refuseInTransaction(ctx); err != nil {
		return refusal.Invalid(err)
	}
	if c.deciding.Load() && isCalledFrom(runDecision) {
		return refusal.Invalid(errors.New("a write through a claim cannot be nested in Modify or Transact: edit the row, or write through model.In(tx)"))
	}
	return c.awaitLock(ctx)
}

func (c *anyClaim) awaitLock(ctx context.Context) error {
	select {
	case c.writing <- struct{}{}:
		return nil
	case <-ctx.Done():
		return cmp.Or(c.lease.Err(), refusal.Prefixed(pipeline.ContextError(ctx)))
	}
}

func (c *anyClaim) unlock() { <-c.writing }

// decide runs a function of the caller's while the claims are locked.
func (list claimList) decide(decision func() error) error {
	for _, c := range list {
		c.deciding.Store(true)
		defer c.deciding.Store(false)
	}
	return runDecision(decision)
}

// runDecision marks the stack. The function of Modify is handed no context, so only the stack tells
// a call from inside it, which must not wait, from that of another goroutine, which must.
func runDecision(decision func() error) error { return decision() }
