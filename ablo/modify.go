package ablo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/ablo/internal/turns"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// Modify reads a row, lets change edit it, and writes the fields that changed,
// guarded on the read. If another writer got there first it starts again, so
// change may run many times and should do nothing but edit the value. An error
// from change ends the call and is returned as it is, except that the outcome
// of another call in it is hidden: this one applied nothing.
//
// Members that T lacks are kept at any depth. A list element's key is the field
// tagged `ablo:"key"`, else its id, else all its text together, and an element
// whose key is found before and after change keeps its members. An edit that
// leaves their owner in doubt gives [ErrInvalid]. A replaced pointer is a new value.
//
// A field set to its zero value is sent even under omitempty. If
// nothing changed, nothing is written. The row returned is the value as change left it.
//
// Calls of one client on one row take turns, and each is its own write and log
// entry unless they pass [Combine].
//
// With an [IdempotencyKey], a job that is delivered twice applies once: the
// second call gives [ErrAlreadyApplied], which means "done". No row comes with it.
// The first call counts as done even if it changes nothing.
func (m *Model[T]) Modify(ctx context.Context, id string, change func(*T) error, opts ...WriteOption) (Row[T], error) {
	return typedRow[T](m.core.modify(ctx, id, anyChange(change), opts))
}

func (m *anyModel) modify(ctx context.Context, id string, change func(any) error, opts []WriteOption) (anyRow, error) {
	o := collect(opts)
	o.refuseOwnGuard("Modify")
	o.refuseNoFunction(change == nil)
	call := modification{model: m, id: id, change: change}
	combines := o.combine && o.onlyCombines()
	call.seat = m.client.turns().Join(ctx, rowid.Of(m.name, id), m.client.pipe.Settings(), combines)
	defer call.seat.Leave()

	w := m.client.newWrite(o)
	err := w.untilFresh(ctx, contest{
		operation: "Modify",
		model:     m.name,
		rounds:    &call.runs,
		round: func(ctx context.Context, w *write) error {
			if combines {
				ctx = withoutValues{ctx}
			}
			return call.round(ctx, w)
		},
		backoff:    call.seat.Backoff,
		isThisWork: func(record *CommitRecord) (bool, error) { return m.client.modifiedRow(ctx, record, w.key, m.name, id) },
	})
	if err != nil {
		return anyRow{}, err
	}
	return call.changed, nil
}

// withoutValues ends with a context and has none of its values, for requests that may serve other calls too.
type withoutValues struct{ context.Context }

func (withoutValues) Value(any) any { return nil }

// modification is one call of Modify.
type modification struct {
	model  *anyModel
	id     string
	change func(any) error
	seat   *turns.Seat
	// lost is why the last shared write with this call's edit was not applied.
	lost error
	runs int // of change

	// These are from the latest run of change.
	changed anyRow
	edit    turns.Edit
	err     error
}

// round returns when the call has its result, or after a stale write if the call is the one to try again.
func (c *modification) round(ctx context.Context, w *write) error {
	for {
		signal, err := c.seat.Wait(ctx)
		lost := c.lost
		c.lost = nil
		switch {
		case err != nil:
			return refusal.Prefixed(err)
		case signal.ReadErr != nil:
			return c.readFailed(ctx, w, signal.ReadErr)
		case signal.Invitation != nil:
			c.run(ctx, rawRow{ID: c.id, Data: signal.Invitation.Data, Stamp: signal.Invitation.Stamp})
			c.seat.Contribute(c.edit)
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
func (c *modification) lead(ctx context.Context, w *write) (shared bool, err error) {
	m := c.model
	if err := w.awaitOwnWrites(ctx, m.name, c.id); err != nil {
		return false, err
	}
	stored, err := read.Reader{Pipe: w.pipe, Options: w.asked.ForSideCall()}.Row(ctx, m.name, c.id)
	if err != nil {
		if ctx.Err() == nil {
			c.seat.ShareReadError(err)
		}
		return false, c.readFailed(ctx, w, err)
	}
	if err := c.checkSharedWrite(ctx, w); err != nil {
		return false, err
	}
	c.run(ctx, stored)
	if c.seat.Lead(turns.Row{Data: stored.Data, Stamp: stored.Stamp}, c.edit, m.sendShared(c.id)) {
		return true, nil
	}
	var receipt Receipt
	switch {
	case c.err != nil:
		return false, c.err
	case c.edit.Patch != nil:
		w.readAt, w.readFields = &stored.Stamp, c.edit.Seen
		receipt, err = m.writeEdit(ctx, w, c.id, c.edit.Patch)
	case w.keyGiven():
		err = w.markUnchanged(ctx, []*read.Target{{Model: m.name, Row: stored}}, rowTag)
	}
	// Guess: all that T sees was guarded, so the write's position is the stamp of that.
	c.changed.Stamp = max(c.changed.Stamp, receipt.LastSyncID)
	return false, err
}

func (m *anyModel) writeEdit(ctx context.Context, w *write, id string, patch json.RawMessage) (Receipt, error) {
	receipt, err := w.row(ctx, m.patchOp(id, patch))
	if errors.Is(err, ErrStale) {
		m.contended.Store(true)
	}
	return receipt, err
}

func (c *modification) readFailed(ctx context.Context, w *write, err error) error {
	if errors.Is(err, ErrNotFound) {
		return cmp.Or(c.checkSharedWrite(ctx, w), error(gaveUp{err}))
	}
	return err
}

// checkSharedWrite must follow the read, so that a shared write that is applied after it makes this round stale.
func (c *modification) checkSharedWrite(ctx context.Context, w *write) error {
	if sharedKey, resumes := turns.SharedKey(w.asked.Key); resumes {
		return w.afterSharedWrite(ctx, sharedKey, c.model.name, c.id)
	}
	return nil
}

// run calls change. The edit is empty if that fails, or if ctx has ended meanwhile.
func (c *modification) run(ctx context.Context, stored rawRow) {
	c.runs++
	c.seat.Edit(func() { c.changed, c.edit.Patch, c.err = c.model.edit(stored, c.change) })
	if c.model.contended.Load() {
		c.edit.Seen = c.model.shape.Seen(stored.Data)
	}
	if ended := pipeline.ContextError(ctx); ended != nil && c.edit.Patch != nil {
		c.edit.Patch, c.err = nil, refusal.Prefixed(ended)
	}
}

// await waits for the end of a shared round, and reports whether that ends the call.
func (c *modification) await(ctx context.Context) (final bool, err error) {
	verdict := c.seat.Await(ctx)
	relay.Raise(verdict.Err)
	switch {
	case verdict.Fate == turns.Final:
		c.changed.Stamp = max(c.changed.Stamp, verdict.Position)
		return true, cmp.Or(verdict.Err, c.err)
	case !errors.Is(verdict.Err, ErrStale):
	case c.seat.Losses() >= maxRounds:
		return true, gaveUp{fmt.Errorf("gave up after %d rounds: %w", maxRounds, verdict.Err)}
	default:
		c.lost = verdict.Err
	}
	return false, nil
}

// edit lets change edit a stored row, and returns the patch that does the same, or nil.
func (m *anyModel) edit(stored rawRow, change func(any) error) (row anyRow, patch json.RawMessage, err error) {
	if row, err = m.decodeRow(stored); err != nil {
		return row, nil, err
	}
	edit, err := m.shape.Edit(stored.Data, row.Data)
	if err != nil {
		return row, nil, refusal.Invalid(err)
	}
	if err := change(row.Data); err != nil {
		return row, nil, gaveUp{err}
	}
	if patch, err = edit.Patch(); err != nil {
		return row, nil, refusal.Invalid(err)
	}
	return row, patch, nil
}
