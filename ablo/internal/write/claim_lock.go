package write

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// longestDecision is how long a caller's function may keep other writes through its claim waiting.
// Nothing tells a write from inside that function, which would wait for ever, from another goroutine's.
const longestDecision = 10 * time.Second

// lock takes the turn to write through the claim.
func (c *Claim) lock(ctx context.Context) error {
	if err := RefuseInTransaction(ctx); err != nil {
		return refusal.Invalid(err)
	}
	return c.awaitLock(ctx)
}

func (c *Claim) awaitLock(ctx context.Context) error {
	for {
		wait := longestDecision
		if since := c.decidingSince.Load(); since != nil {
			wait -= time.Since(*since)
		}
		if wait <= 0 {
			return refusal.Invalid(fmt.Errorf("the function of a Modify or Transact has had the claim for %v, and a write through "+
				"the claim cannot be nested in it: edit the row, or write through model.In(tx)", longestDecision))
		}
		select {
		case c.writing <- struct{}{}:
			return nil
		case <-ctx.Done():
			return cmp.Or(c.Lease.Err(), refusal.Prefixed(pipeline.ContextError(ctx)))
		case <-time.After(wait):
		}
	}
}

func (c *Claim) unlock() { <-c.writing }

// decide runs a function of the caller's while the claims are locked.
func (list Claims) decide(decision func() error) error {
	for _, c := range list {
		c.decidingSince.Store(new(time.Now()))
		defer c.decidingSince.Store(nil)
	}
	return decision()
}
