package ablo

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// inTransaction is the context key of the Tx that work was handed.
type inTransaction struct{}

// transactionOf returns the open transaction whose function was handed ctx, or nil.
func transactionOf(ctx context.Context) *Tx {
	tx, ok := ctx.Value(inTransaction{}).(*Tx)
	if !ok {
		return nil
	}
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.closed {
		return nil
	}
	return tx
}

// refuseInTransaction stops a write that would bypass the transaction of its
// context, and so be applied in every round. The transaction fails with it.
func refuseInTransaction(ctx context.Context) error {
	tx := transactionOf(ctx)
	if tx == nil {
		return nil
	}
	tx.mu.Lock()
	defer tx.mu.Unlock()
	err := errors.New("a write or a transaction cannot be nested in a transaction: write through model.In(tx)")
	tx.err = cmp.Or(tx.err, refusal.Invalid(err))
	return err
}

// Transact runs work, which reads and writes through [Model.In], and commits
// its writes together or not at all. Every row that work read, found or
// missing, guards the commit; if one has changed, work runs again. So work may
// run many times, and should have no effect outside tx. A Get or GetMany with
// work's context is a read through tx. A list guards the rows in it that work
// goes on to read or write, and does not notice rows that come or go.
//
// The result is serializable over the rows that were read through tx, also when
// work writes nothing or returns an error. An error from work is returned as by
// [Model.Modify]. Any other write with work's context gives [ErrInvalid]. Writing to a missing row gives [ErrNotFound], and creating one that is
// there [ErrExists]. A transaction holds at most 500 rows and 500 writes.
//
// With an [IdempotencyKey], a job that is delivered twice applies once: the
// second call gives [ErrAlreadyApplied], or the first receipt if its commit is
// the very same. A call that goes to other rows gives [ErrKeyReused].
func (c *Client) Transact(ctx context.Context, work func(context.Context, *Tx) error, opts ...WriteOption) (Receipt, error) {
	o := collect(opts)
	o.refuseOwnGuard("Transact")
	o.refuseNoFunction(work == nil)
	var (
		receipt Receipt
		tx      *Tx // of the latest round
	)
	err := c.newWrite(o).untilFresh(ctx, contest{
		operation: "Transact",
		round: func(ctx context.Context, w *write) (err error) {
			tx = newTx(w)
			receipt, err = tx.run(ctx, work)
			return err
		},
		isThisWork: func(record *api.CommitRecord) (bool, error) {
			return tx.isRecordedIn(ctx, record)
		},
	})
	return receipt, err
}

func newTx(w *write) *Tx {
	return &Tx{write: w, commit: w.commit, reads: map[rowid.Row]*read.Target{}, views: map[rowid.Row]*txView{}, shown: map[*read.Target]bool{}}
}

// run makes one round.
func (tx *Tx) run(ctx context.Context, work func(context.Context, *Tx) error) (Receipt, error) {
	w := tx.write
	defer tx.close()
	reason := work(context.WithValue(ctx, inTransaction{}, tx), tx)
	tx.close()
	if reason == nil {
		reason = tx.err
	}
	if reason == nil {
		if err := tx.readWrittenRows(ctx); err != nil {
			return Receipt{}, err
		}
		reason = tx.checkWrites()
	}
	for key, row := range tx.reads {
		if stamp, listed := tx.listed[key]; listed {
			row.Stamp = min(row.Stamp, stamp)
		}
	}
	if reason != nil || len(tx.ops) == 0 {
		// No commit will check the reads, and the decision may rest on a state that never was.
		switch err := tx.checkReads(ctx); {
		case err == nil && reason == nil && len(w.asked.track) > 0:
			return w.commit(ctx, nil)
		case err == nil && reason == nil && w.keyGiven() && len(tx.order) > 0:
			return Receipt{}, w.markUnchanged(ctx, tx.order, transactionTag)
		case reason == nil || errors.Is(err, ErrStale):
			return Receipt{}, err
		case err != nil && tx.err == nil && ctx.Err() == nil:
			reason = fmt.Errorf("%w; so the reads behind %q are unchecked", err, reason.Error())
		}
		return Receipt{}, gaveUp{reason}
	}
	w.premises, w.tag = premisesOn(tx.order), transactionTag
	written := map[*read.Target]bool{}
	for i, op := range tx.ops {
		row := tx.reads[rowid.Of(op.wire.Model, op.wire.ID)]
		// A row's later operations would be made stale by its first.
		if row != nil && !written[row] {
			tx.ops[i], written[row] = op.ReadAt(row.Stamp), true
		}
		tx.ops[i].needsNoCreateGuard = row != nil
	}
	return tx.commit(ctx, tx.ops)
}

// readWrittenRows reads the rows that were written unread. Ablo would skip an
// operation on a missing row, and older servers a create on a taken id, and commit the rest.
func (tx *Tx) readWrittenRows(ctx context.Context) error {
	var unread []*read.Target
	for _, op := range tx.ops {
		if key := rowid.Of(op.wire.Model, op.wire.ID); tx.reads[key] == nil && !tx.derived[key] {
			row := &read.Target{Model: op.wire.Model, Row: rawRow{ID: op.wire.ID}}
			if err := tx.add(row); err != nil {
				return err
			}
			unread = append(unread, row)
		}
	}
	return tx.write.observeAll(ctx, tx.write.reader(), unread)
}

// checkWrites plays the operations over the rows as read, to find one that could not apply.
func (tx *Tx) checkWrites() error {
	exists := map[rowid.Row]bool{}
	for key, row := range tx.reads {
		exists[key] = row.Data != nil
	}
	for _, op := range tx.ops {
		key, creates := rowid.Of(op.wire.Model, op.wire.ID), op.wire.Action == api.CommitActionCreate
		switch {
		case creates && exists[key]:
			return refusal.RowExists(op.wire.Model, op.wire.ID)
		case !creates && !exists[key]:
			return refusal.NoRow(pipeline.Result{}, op.wire.Model, op.wire.ID)
		}
		exists[key] = op.wire.Action != api.CommitActionDelete
	}
	return nil
}

// checkReads gives ErrStale unless the rows read were all current at one moment.
func (tx *Tx) checkReads(ctx context.Context) error {
	if len(tx.order) < 2 {
		return nil
	}
	// A missing row has no stamp of its own, and may have come and gone. So it
	// is checked first, and the stamps of the others then vouch for that moment.
	var missing, found []*read.Target
	for _, row := range tx.order {
		if row.Data == nil {
			missing = append(missing, row)
		} else {
			found = append(found, row)
		}
	}
	for _, rows := range [][]*read.Target{missing, found} {
		moved, err := tx.write.reader().FirstMoved(ctx, rows)
		if moved != nil {
			return refusal.Own(CodeStaleContext, fmt.Sprintf("%s %q changed during the transaction", moved.Model, moved.ID))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
