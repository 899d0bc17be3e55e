package write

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

// Update sends an update of the claimed row.
func (c *Claim) Update(ctx context.Context, op Op, o Options) (Receipt, error) {
	if op.Err != nil {
		return Receipt{}, refusal.Invalid(op.Err)
	}
	if err := c.lock(ctx); err != nil {
		return Receipt{}, err
	}
	defer c.unlock()
	w := c.newWrite(o)
	w.readFields = c.fields
	return c.update(ctx, w, op)
}

// Modify edits the claimed row. It runs edit again only if what the claim covers is unchanged.
func (c *Claim) Modify(ctx context.Context, edit Editor, o Options) (read.Row, error) {
	if err := c.lock(ctx); err != nil {
		return read.Row{}, err
	}
	defer c.unlock()
	decidedOn := c.stored.Load()
	err := c.newWrite(o).untilFresh(ctx, job{
		operation: "Claim.Modify",
		model:     c.model,
		row:       c.id,
		round: func(ctx context.Context, w *Write) error {
			if err := c.Lease.Err(); err != nil {
				return err
			}
			if c.behind {
				if err := c.read(ctx, w.Asked.ForSideCall()); err != nil {
					return err
				}
			}
			if err := c.checkUnchanged(decidedOn); err != nil {
				return err
			}
			row := *c.stored.Load()
			w.readAt = &row.Stamp // a Refresh during change must not move the guard
			var patch json.RawMessage
			err := Claims{c}.decide(func() (err error) { patch, err = edit(row); return err })
			switch {
			case err != nil:
			case patch == nil:
				err = Claims{c}.checkCurrent(ctx, w, []claimView{{c, row}})
			default:
				_, err = c.update(ctx, w, patchOp(c.model, c.id, patch))
			}
			return err
		},
		isThisWork: func(record *api.CommitRecord) (bool, error) { return TookKey(record), nil },
	})
	if err != nil {
		return read.Row{}, notResumable(err)
	}
	return c.Row(), nil
}

// Delete removes the claimed row.
func (c *Claim) Delete(ctx context.Context, o Options) (Receipt, error) {
	if err := c.lock(ctx); err != nil {
		return Receipt{}, err
	}
	defer c.unlock()
	receipt, err := c.fenced(ctx, c.newWrite(o), Op{Wire: api.CommitOperation{Action: api.CommitActionDelete, Model: c.model, ID: c.id}})
	c.behind = c.behind || err == nil
	return receipt, err
}

// Refresh settles the writes whose outcome is unknown, and reads the row again.
func (c *Claim) Refresh(ctx context.Context, o pipeline.Options) (read.Row, error) {
	if c.decidingSince.Load() != nil {
		if err := c.settle(ctx); err != nil {
			return read.Row{}, err
		}
		return c.refreshUnlocked(ctx, o)
	}
	if err := c.awaitLock(ctx); err != nil {
		return read.Row{}, err
	}
	defer c.unlock()
	if err := c.settle(ctx); err != nil {
		return read.Row{}, err
	}
	if err := c.read(ctx, o); err != nil {
		return read.Row{}, err
	}
	return c.Row(), nil
}

// JSON returns the whole row, after reading it if a write has left it in doubt.
func (c *Claim) JSON(ctx context.Context) (json.RawMessage, error) {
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
func (c *Claim) refreshUnlocked(ctx context.Context, o pipeline.Options) (read.Row, error) {
	before := c.stored.Load()
	raw, err := read.Reader{Pipe: c.Lease.Pipeline(), Options: o}.Row(ctx, c.model, c.id)
	if err != nil {
		return read.Row{}, err
	}
	if err = c.checkFit(raw); err == nil {
		c.stored.CompareAndSwap(before, &raw)
	}
	return raw, err
}

func (c *Claim) newWrite(o Options) *Write {
	w := c.client.NewWrite(o)
	w.pipe, w.onDoubt, w.under = c.Lease.Pipeline(), c.doubts.add, []*lease.Lease{c.Lease}
	return w
}

func (c *Claim) update(ctx context.Context, w *Write, op Op) (Receipt, error) {
	receipt, err := c.fenced(ctx, w, op)
	if err != nil {
		return receipt, err
	}
	// The patch tells the whole story unless other fields could move, or the server computes a value from it.
	complete := len(w.readFields) == 0 && receipt.LastSyncID > 0 && !bytes.Contains(op.Wire.Data, []byte(`{"$`))
	row := *c.stored.Load()
	row.Data = rowjson.Patched(row.Data, op.Wire.Data)
	if complete {
		row.Stamp = receipt.LastSyncID // Guess: a write's position is the row's stamp.
	}
	if c.store(row) != nil || !complete {
		c.catchUp(ctx)
	}
	return receipt, nil
}

// fenced makes one write to the claimed row, on its model's own route.
func (c *Claim) fenced(ctx context.Context, w *Write, op Op) (Receipt, error) {
	w.claimID, w.readAt = c.Lease.ID(), cmp.Or(w.readAt, new(c.stored.Load().Stamp))
	return Claims{c}.send(ctx, func() (Receipt, error) {
		if w.fence != nil { // the write is sent again without its token
			w.Key = pipeline.NewKey()
		}
		w.fence = c.fence
		return w.row(ctx, op)
	})
}

// catchUp reads the row after a write. If that fails, the old stamp keeps the next write safe.
func (c *Claim) catchUp(ctx context.Context) { _ = c.read(ctx, pipeline.Options{}) }

func (c *Claim) read(ctx context.Context, o pipeline.Options) error {
	row, err := read.Reader{Pipe: c.Lease.Pipeline(), Options: o}.Row(ctx, c.model, c.id)
	if err == nil {
		err = c.store(row)
	}
	c.behind = err != nil
	return c.client.explainHidden(ctx, c.Lease.Pipeline(), c.model, c.id, err)
}

func (c *Claim) store(row read.Row) error {
	err := c.checkFit(row)
	if err == nil {
		c.stored.Store(&row)
	}
	return err
}

// notResumable withdraws the offer to resume under a key that only the claim's participant could use.
func notResumable(err error) error {
	if unknown, ok := errors.AsType[*pipeline.UnknownOutcomeError](err); ok {
		return &pipeline.UnknownOutcomeError{IdempotencyKey: unknown.IdempotencyKey, Err: unknown.Err}
	}
	return err
}
