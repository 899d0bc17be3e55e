package ablo

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/lease"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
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
// call [Claim.Refresh], which settles the write, and look at the row.
func (c *Claim[T]) Update(ctx context.Context, set Fields, opts ...CallOption) (Receipt, error) {
	return c.core.updateFields(ctx, set, opts)
}

func (c *anyClaim) updateFields(ctx context.Context, set Fields, opts []CallOption) (Receipt, error) {
	op := c.model.updateOp(c.id, set)
	if op.err != nil {
		return Receipt{}, refusal.Invalid(op.err)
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
// If someone else has changed what the claim covers, it gives [ErrStale] and
// does not run change again, because the caller decided on the old row.
// Inside change, a write through the claim gives [ErrInvalid]. Writes from other
// goroutines wait until Modify returns, so change must not wait for one.
func (c *Claim[T]) Modify(ctx context.Context, change func(*T) error, opts ...CallOption) (Row[T], error) {
	return typedRow[T](c.core.modify(ctx, anyChange(change), opts))
}

func (c *anyClaim) modify(ctx context.Context, change func(any) error, opts []CallOption) (anyRow, error) {
	if err := c.lock(ctx); err != nil {
		return anyRow{}, err
	}
	defer c.unlock()
	decidedOn := c.stored.Load()
	err := c.newWrite(opts).untilFresh(ctx, contest{
		operation: "Claim.Modify",
		model:     c.model.name,
		round: func(ctx context.Context, w *write) error {
			if err := c.lease.Err(); err != nil {
				return err
			}
			if c.behind {
				if err := c.read(ctx, w.asked.ForSideCall()); err != nil {
					return err
				}
			}
			if err := c.checkUnchanged(decidedOn); err != nil {
				return err
			}
			row := *c.stored.Load()
			w.readAt = &row.Stamp // a Refresh during change must not move the guard
			_, patch, err := c.model.edit(row, func(data any) error {
				return claimList{c}.decide(func() error { return change(data) })
			})
			switch {
			case err != nil:
			case patch == nil:
				err = claimList{c}.checkCurrent(ctx, w, []claimView{{c, row}})
			default:
				_, err = c.update(ctx, w, c.model.patchOp(c.id, patch))
			}
			return err
		},
		isThisWork: func(record *api.CommitRecord) (bool, error) { return tookKey(record), nil },
	})
	if err != nil {
		return anyRow{}, notResumable(err)
	}
	return c.row(), nil
}

// Delete removes the claimed row. The claim is still to be released.
func (c *Claim[T]) Delete(ctx context.Context, opts ...CallOption) (Receipt, error) {
	return c.core.delete(ctx, opts)
}

func (c *anyClaim) delete(ctx context.Context, opts []CallOption) (Receipt, error) {
	if err := c.lock(ctx); err != nil {
		return Receipt{}, err
	}
	defer c.unlock()
	receipt, err := c.fenced(ctx, c.newWrite(opts), c.model.op(api.CommitActionDelete, c.id))
	c.behind = c.behind || err == nil
	return receipt, err
}

// Refresh reads the row again, and guards later writes on that read. It first
// settles any write through the claim whose outcome was unknown, sending it again
// if need be, so the row shows whether that was applied. It also works inside [Claim.Modify] and [Claim.Transact].
func (c *Claim[T]) Refresh(ctx context.Context, opts ...CallOption) (Row[T], error) {
	return typedRow[T](c.core.refresh(ctx, opts))
}

func (c *anyClaim) refresh(ctx context.Context, opts []CallOption) (anyRow, error) {
	if c.deciding.Load() {
		if err := c.settle(ctx); err != nil {
			return anyRow{}, err
		}
		return c.refreshUnlocked(ctx, collect(opts).Options)
	}
	if err := c.awaitLock(ctx); err != nil {
		return anyRow{}, err
	}
	defer c.unlock()
	if err := c.settle(ctx); err != nil {
		return anyRow{}, err
	}
	if err := c.read(ctx, collect(opts).Options); err != nil {
		return anyRow{}, err
	}
	return c.row(), nil
}

// JSON returns the whole row, with the claim's own writes applied and the fields
// that T lacks. It makes a request only if a write left the row in doubt. A row
// that was deleted gives [ErrNotFound].
func (c *Claim[T]) JSON(ctx context.Context) (json.RawMessage, error) {
	return c.core.json(ctx)
}

func (c *anyClaim) json(ctx context.Context) (json.RawMessage, error) {
	if err := c.lock(ctx); err != nil {
		return nil, err
	}
	defer c.unlock()
	if c.behind {
		if err := c.read(ctx, pipeline.Options{}); err != nil {
			return nil, err
		}
	}
	return bytes.Clone(c.stored.Load().Data), nil
}

// refreshUnlocked keeps what it read only if no write has stored a row meanwhile, since that may be newer.
func (c *anyClaim) refreshUnlocked(ctx context.Context, o pipeline.Options) (anyRow, error) {
	before := c.stored.Load()
	raw, err := read.Reader{Pipe: c.lease.Pipeline(), Options: o}.Row(ctx, c.model.name, c.id)
	if err != nil {
		return anyRow{}, err
	}
	row, err := c.model.decodeRow(raw)
	if err == nil {
		c.stored.CompareAndSwap(before, &raw)
	}
	return row, err
}

func (c *anyClaim) newWrite(opts []CallOption) *write {
	w := c.model.client.newWrite(collect(opts))
	w.pipe, w.onDoubt, w.under = c.lease.Pipeline(), c.doubts.add, []*lease.Lease{c.lease}
	return w
}

func (c *anyClaim) update(ctx context.Context, w *write, op Op) (Receipt, error) {
	receipt, err := c.fenced(ctx, w, op)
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

// fenced makes one write to the claimed row, on its model's own route.
func (c *anyClaim) fenced(ctx context.Context, w *write, op Op) (Receipt, error) {
	w.claimID, w.readAt = c.lease.ID(), cmp.Or(w.readAt, new(c.stored.Load().Stamp))
	return claimList{c}.send(ctx, func() (Receipt, error) {
		if w.fence != nil { // the write is sent again without its token
			w.key = pipeline.NewKey()
		}
		w.fence = c.fence
		return w.row(ctx, op)
	})
}

// catchUp reads the row after a write. If that fails, the old stamp keeps the next write safe.
func (c *anyClaim) catchUp(ctx context.Context) { _ = c.read(ctx, pipeline.Options{}) }

func (c *anyClaim) read(ctx context.Context, o pipeline.Options) error {
	row, err := read.Reader{Pipe: c.lease.Pipeline(), Options: o}.Row(ctx, c.model.name, c.id)
	if err == nil {
		err = c.store(row)
	}
	c.behind = err != nil
	return c.model.explainHidden(ctx, c.lease.Pipeline(), c.id, err)
}

func (c *anyClaim) store(row rawRow) error {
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
