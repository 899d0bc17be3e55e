package write

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/ablo/internal/turns"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// Editor returns the patch that a caller's function makes of a stored row, or nil if it changes nothing.
type Editor func(stored read.Row) (patch json.RawMessage, err error)

// Modification is what a Modify is to do.
type Modification struct {
	Model, ID string
	Edit      Editor
	// Seen returns the fields that Edit can see in a row, or nil for all.
	Seen func(json.RawMessage) []string
	// Contended is set once a Modify of the model has been stale. From then on only
	// the fields that Edit sees are guarded, which makes a longer request.
	Contended *atomic.Bool
}

// Modify reads, edits and writes a row until that is not stale. It returns the write's
// position in the log, or zero if the row is not as Edit left it at any position.
func (c *Client) Modify(ctx context.Context, work Modification, o Options) (position int64, err error) {
	o.refuseOwnGuard("Modify")
	call := modification{Modification: work, client: c}
	combines := o.Combine && o.onlyCombines()
	call.waiter = c.Turns().Join(ctx, rowid.Of(work.Model, work.ID), c.Pipe.Settings(), combines)
	defer call.waiter.Leave()

	w := c.NewWrite(o)
	err = w.untilFresh(ctx, job{
		operation: "Modify",
		model:     work.Model,
		row:       work.ID,
		rounds:    &call.runs,
		round: func(ctx context.Context, w *Write) error {
			if combines {
				ctx = withoutValues{ctx}
			}
			return call.round(ctx, w)
		},
		backoff: call.waiter.Backoff,
		isThisWork: func(record *api.CommitRecord) (bool, error) {
			return c.modifiedRow(ctx, record, w.Key, work.Model, work.ID)
		},
	})
	return call.position, err
}

// withoutValues ends with a context and has none of its values, for requests that may serve other calls too.
type withoutValues struct{ context.Context }

func (withoutValues) Value(any) any { return nil }

// modification is one call of Modify.
type modification struct {
	Modification
	client *Client
	waiter *turns.Waiter
	// lost is why the last shared write with this call's edit was not applied.
	lost     error
	runs     int // of Edit
	position int64

	// These are from the latest run of Edit.
	edit turns.Edit
	err  error
}

// round returns when the call has its result, or after a stale write if the call is the one to try again.
func (c *modification) round(ctx context.Context, w *Write) error {
	for {
		signal, err := c.waiter.Wait(ctx)
		lost := c.lost
		c.lost = nil
		switch {
		case err != nil:
			return refusal.Prefixed(err)
		case signal.ReadErr != nil:
			return c.readFailed(ctx, w, signal.ReadErr)
		case signal.Invitation != nil:
			c.run(ctx, read.Row{ID: c.ID, Data: signal.Invitation.Data, Stamp: signal.Invitation.Stamp})
			c.waiter.Contribute(c.edit)
		case lost != nil:
			return lost // the holder of the turn backs off for all
		default:
			if shared, err := c.lead(ctx, w); !shared {
				return err
			}
		}
		if final, err := c.await(ctx); final {
			return err
		}
	}
}

// lead reads and edits the row, and then either writes it or shares the round with the calls that wait.
func (c *modification) lead(ctx context.Context, w *Write) (shared bool, err error) {
	if err := w.awaitOwnWrites(ctx, c.Model, c.ID); err != nil {
		return false, err
	}
	stored, err := read.Reader{Pipe: w.pipe, Options: w.Asked.ForSideCall()}.Row(ctx, c.Model, c.ID)
	if err != nil {
		if ctx.Err() == nil {
			c.waiter.ShareReadError(err)
		}
		return false, c.readFailed(ctx, w, err)
	}
	if err := c.checkSharedWrite(ctx, w); err != nil {
		return false, err
	}
	if err := w.checkCaughtUp(stored); err != nil {
		return false, err
	}
	c.run(ctx, stored)
	if c.waiter.Lead(turns.Row{Data: stored.Data, Stamp: stored.Stamp}, c.edit, c.sendShared) {
		return true, nil
	}
	var receipt Receipt
	switch {
	case c.err != nil:
		return false, c.err
	case c.edit.Patch != nil:
		w.readAt, w.readFields = &stored.Stamp, c.edit.Seen
		receipt, err = c.writePatch(ctx, w, c.edit.Patch)
	case w.keyGiven():
		err = w.markUnchanged(ctx, []*read.Target{{Model: c.Model, Row: stored}}, rowTag)
	}
	c.position = receipt.LastSyncID
	return false, err
}

func (m Modification) writePatch(ctx context.Context, w *Write, patch json.RawMessage) (Receipt, error) {
	receipt, err := w.row(ctx, patchOp(m.Model, m.ID, patch))
	if errors.Is(err, refusal.ErrStale) {
		m.Contended.Store(true)
	}
	return receipt, err
}

func (c *modification) readFailed(ctx context.Context, w *Write, err error) error {
	if errors.Is(err, pipeline.ErrNotFound) {
		return cmp.Or(c.checkSharedWrite(ctx, w), error(gaveUp{err}))
	}
	return err
}

// checkSharedWrite must follow the read, so that a shared write that is applied after it makes this round stale.
func (c *modification) checkSharedWrite(ctx context.Context, w *Write) error {
	if sharedKey, resumes := turns.SharedKey(w.Asked.Key); resumes {
		return w.afterSharedWrite(ctx, sharedKey, c.Model, c.ID)
	}
	return nil
}

// run calls Edit. The edit is empty if that fails, or if ctx has ended meanwhile.
func (c *modification) run(ctx context.Context, stored read.Row) {
	c.runs++
	c.waiter.Edit(func() { c.edit.Patch, c.err = c.Edit(stored) })
	if c.Contended.Load() {
		c.edit.Seen = c.Seen(stored.Data)
	}
	if ended := pipeline.ContextError(ctx); ended != nil && c.edit.Patch != nil {
		c.edit.Patch, c.err = nil, refusal.Prefixed(ended)
	}
}

// await waits for the end of a shared round, and reports whether that ends the call.
func (c *modification) await(ctx context.Context) (final bool, err error) {
	verdict := c.waiter.Await(ctx)
	relay.Raise(verdict.Err)
	switch {
	case verdict.Fate == turns.Final:
		c.position = verdict.Position
		return true, cmp.Or(verdict.Err, c.err)
	case !errors.Is(verdict.Err, refusal.ErrStale):
	case c.waiter.Losses() >= maxRounds:
		return true, gaveUp{fmt.Errorf("gave up after %d rounds: %w", maxRounds, verdict.Err)}
	default:
		c.lost = verdict.Err
	}
	return false, nil
}
