package ablo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/lease"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Update sets fields of the claimed row. Like every write under a claim, it
// carries the claim's id, fence token and stamp, and gives [ErrClaimLost] once
// the claim has ended. [ErrStale] means that the row changed in spite of the
// claim; [Claim.Row] then shows how.
//
// Writes under a claim take no idempotency key, since keys belong to one
// participant and the next holder is another. A job that may run twice should
// look at [Claim.Row] to see whether it is done. After an unknown outcome,
// look at [Claim.Refresh].
func (c *Claim[T]) Update(ctx context.Context, set Fields, opts ...CallOption) (Receipt, error) {
	op := c.model.UpdateOp(c.id, set)
	if op.err != nil {
		return Receipt{}, invalid(op.err)
	}
	if err := c.lock(ctx); err != nil {
		return Receipt{}, err
	}
	defer c.unlock()
	w := c.newWrite(opts)
	w.readFields = c.fields
	return c.update(ctx, w, op)
}

// Modify is [Model.Modify] on the claimed row, with no need to read it first.
// change must not write through the claim.
func (c *Claim[T]) Modify(ctx context.Context, change func(*T) error, opts ...CallOption) (Row[T], error) {
	if err := c.lock(ctx); err != nil {
		return Row[T]{}, err
	}
	defer c.unlock()
	err := c.newWrite(opts).untilFresh(ctx, contest{
		round: func(w *write) error {
			if err := c.lease.Err(); err != nil {
				return err
			}
			if c.behind {
				if err := c.read(ctx, w.asked.ForSideCall()); err != nil {
					return err
				}
			}
			_, patch, err := c.model.edit(*c.stored.Load(), change)
			if err == nil && patch != nil {
				_, err = c.update(ctx, w, c.model.patchOp(c.id, patch))
			}
			return err
		},
		isThisWork: func(record *api.CommitRecord) (bool, error) { return tookKey(record), nil },
	})
	if err != nil {
		return Row[T]{}, notResumable(err)
	}
	return c.Row(), nil
}

// Delete removes the claimed row. The claim is still to be released.
func (c *Claim[T]) Delete(ctx context.Context, opts ...CallOption) (Receipt, error) {
	if err := c.lock(ctx); err != nil {
		return Receipt{}, err
	}
	defer c.unlock()
	w := c.newWrite(opts)
	return c.fenced(ctx, w, func() (Receipt, error) { return w.row(ctx, c.model.DeleteOp(c.id)) })
}

// Commit is [Client.Commit] under the claim. Operations on the claimed row carry
// its id and fence token, and the whole commit is guarded on that row. Include
// one, or the server cannot tell that the claim still stands.
func (c *Claim[T]) Commit(ctx context.Context, ops []Op, opts ...CallOption) (Receipt, error) {
	if err := c.lock(ctx); err != nil {
		return Receipt{}, err
	}
	defer c.unlock()
	w, row := c.newWrite(opts), lease.RowOf(c.model.name, c.id)
	receipt, err := c.fenced(ctx, w, func() (Receipt, error) {
		stamp := w.readAt
		w.readAt = nil // it is for the claimed row alone
		w.premises = []api.ReadGuard{{Model: c.model.name, ID: c.id, Fields: c.fields, ReadAt: *stamp}}
		claimed := slices.Clone(ops)
		for i := range claimed {
			if op := &claimed[i].wire; lease.RowOf(op.Model, op.ID) == row {
				op.ClaimID, op.FenceToken = w.claimID, w.fence
				if stamp != nil && op.ReadAt == nil {
					op.ReadAt, op.OnStale = stamp, Reject
				}
				stamp = nil // later operations would be made stale by this one
			}
		}
		return w.commit(ctx, claimed)
	})
	if slices.ContainsFunc(receipt.Results, func(r OpResult) bool { return lease.RowOf(r.Model, r.RowID) == row }) {
		c.catchUp(ctx)
	}
	return receipt, err
}

// Refresh reads the row again, and guards later writes on that read.
func (c *Claim[T]) Refresh(ctx context.Context, opts ...CallOption) (Row[T], error) {
	if err := c.lock(ctx); err != nil {
		return Row[T]{}, err
	}
	defer c.unlock()
	if err := c.read(ctx, collect(opts).Options); err != nil {
		return Row[T]{}, err
	}
	return c.Row(), nil
}

func (c *Claim[T]) newWrite(opts []CallOption) *write {
	w := c.model.client.newWrite(collect(opts))
	w.pipe = c.lease.Pipeline()
	return w
}

func (c *Claim[T]) update(ctx context.Context, w *write, op Op) (Receipt, error) {
	receipt, err := c.fenced(ctx, w, func() (Receipt, error) { return w.row(ctx, op) })
	if err != nil {
		return receipt, err
	}
	// The patch tells the whole story unless other fields could move, or the server computes a value from it.
	complete := len(w.readFields) == 0 && receipt.LastSyncID > 0 && !bytes.Contains(op.wire.Data, []byte(`{"$`))
	row := *c.stored.Load()
	row.Data = rowjson.Patched(row.Data, op.wire.Data)
	if complete {
		row.Stamp = receipt.LastSyncID // Guess: a write's position is the row's stamp.
	}
	if c.store(row) != nil || !complete {
		c.catchUp(ctx)
	}
	return receipt, nil
}

// fenced makes one write under the lease.
func (c *Claim[T]) fenced(ctx context.Context, w *write, send func() (Receipt, error)) (Receipt, error) {
	if err := c.lease.Err(); err != nil {
		return Receipt{}, err
	}
	w.claimID, w.fence, w.readAt = c.lease.ID(), c.fence, new(c.stored.Load().Stamp)
	receipt, err := send()
	switch refusal, _ := errors.AsType[*Error](err); {
	case refusal == nil:
	case refusal.Code == CodeClaimLost:
		c.lease.Lose()
	case refusal.Code != CodeFenceTokenStale:
	case len(c.fields) == 0 || w.fence == nil:
		c.lease.Distrust() // the lease itself may still stand
	default:
		// Tokens rise per row, so a later holder of other fields outranks this
		// one. The claim id and the stamp still guard its writes.
		c.fence = nil
		if !errors.Is(err, ErrOutcomeUnknown) {
			w.key = pipeline.NewKey()
			return c.fenced(ctx, w, send)
		}
	}
	if errors.Is(err, ErrStale) {
		c.catchUp(ctx)
	}
	return receipt, notResumable(c.model.explainHidden(ctx, c.lease.Pipeline(), c.id, err))
}

func (c *Claim[T]) lock(ctx context.Context) error {
	select {
	case c.writing <- struct{}{}:
		return nil
	case <-ctx.Done():
		return cmp.Or(c.lease.Err(), prefixed(pipeline.ContextError(ctx)))
	}
}

func (c *Claim[T]) unlock() { <-c.writing }

// catchUp reads the row after a write. If that fails, the old stamp keeps the next write safe.
func (c *Claim[T]) catchUp(ctx context.Context) { _ = c.read(ctx, pipeline.Options{}) }

func (c *Claim[T]) read(ctx context.Context, o pipeline.Options) error {
	row, err := reader{c.lease.Pipeline(), o}.row(ctx, c.model.name, c.id)
	if err == nil {
		err = c.store(row)
	}
	c.behind = err != nil
	return c.model.explainHidden(ctx, c.lease.Pipeline(), c.id, err)
}

func (c *Claim[T]) store(row rawRow) error {
	_, err := c.model.decodeRow(row)
	if err == nil {
		c.stored.Store(&row)
	}
	return err
}

// notResumable withdraws the offer to resume under a key that only the claim's participant could use.
func notResumable(err error) error {
	if unknown, ok := errors.AsType[*UnknownOutcomeError](err); ok {
		return &UnknownOutcomeError{IdempotencyKey: unknown.IdempotencyKey, Err: unknown.Err}
	}
	return err
}
