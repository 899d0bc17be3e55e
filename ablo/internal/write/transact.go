package write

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

// TransactionOf returns the open transaction whose function was handed ctx, or nil.
func TransactionOf(ctx context.Context) *Tx {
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

// RefuseInTransaction stops a write that would bypass the transaction of its
// context, and so be applied in every round. The transaction fails with it.
func RefuseInTransaction(ctx context.Context) error {
	tx := TransactionOf(ctx)
	if tx == nil {
		return nil
	}
	tx.mu.Lock()
	defer tx.mu.Unlock()
	err := errors.New("a write or a transaction cannot be nested in a transaction: write through model.In(tx)")
	tx.err = cmp.Or(tx.err, refusal.Invalid(err))
	return err
}

func newTx(w *Write) *Tx {
	return &Tx{write: w, commit: w.Commit, reads: map[rowid.Row]*read.Target{}, views: map[rowid.Row]*txView{}, shown: map[*read.Target]bool{}}
}

// Work is the function of a transaction.
type Work func(context.Context, *Tx) error

// Transact runs work and commits its writes, again for as long as a row that it read has changed.
func (c *Client) Transact(ctx context.Context, work Work, o Options) (receipt Receipt, err error) {
	o.refuseOwnGuard("Transact")
	var (
		tx   *Tx // of the latest round
		turn txTurn
	)
	defer turn.leave()
	err = c.NewWrite(o).untilFresh(ctx, job{
		operation: "Transact",
		round: func(ctx context.Context, w *Write) (err error) {
			for err = errNotOurTurn; err == errNotOurTurn; { //nolint:errorlint // it is never wrapped
				if err := turn.await(ctx); err != nil {
					return err
				}
				tx = newTx(w)
				tx.commit = func(ctx context.Context, ops []Op) (Receipt, error) { return turn.commit(ctx, tx, ops) }
				receipt, err = tx.run(ctx, turn.around(work))
			}
			return err
		},
		backoff:    turn.backoff,
		isThisWork: func(record *api.CommitRecord) (bool, error) { return tx.isRecordedIn(ctx, record) },
	})
	return receipt, err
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
		case err == nil && reason == nil && len(w.Asked.Track) > 0:
			return w.Commit(ctx, nil)
		case err == nil && reason == nil && w.keyGiven() && len(tx.order) > 0:
			return Receipt{}, w.markUnchanged(ctx, tx.order, transactionTag)
		case reason == nil || errors.Is(err, refusal.ErrStale):
			return Receipt{}, err
		case err != nil && tx.err == nil && ctx.Err() == nil:
			reason = fmt.Errorf("%w; so the reads behind %q are unchecked", err, reason.Error())
		}
		return Receipt{}, gaveUp{reason}
	}
	w.premises, w.Tag = premisesOn(tx.order), transactionTag
	written := map[*read.Target]bool{}
	for i, op := range tx.ops {
		row := tx.reads[rowid.Of(op.Wire.Model, op.Wire.ID)]
		// A row's later operations would be made stale by its first.
		if row != nil && !written[row] {
			tx.ops[i].Wire.ReadAt, written[row] = new(row.Stamp), true
		}
		tx.ops[i].IDIsFree = row != nil
	}
	return tx.commit(ctx, tx.ops)
}

// readWrittenRows reads the rows that were written unread. Ablo would skip an
// operation on a missing row, and older servers a create on a taken id, and commit the rest.
func (tx *Tx) readWrittenRows(ctx context.Context) error {
	var unread []*read.Target
	for _, op := range tx.ops {
		if key := rowid.Of(op.Wire.Model, op.Wire.ID); tx.reads[key] == nil && !tx.derived[key] {
			row := &read.Target{Model: op.Wire.Model, Row: read.Row{ID: op.Wire.ID}}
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
		key, creates := rowid.Of(op.Wire.Model, op.Wire.ID), op.Wire.Action == api.CommitActionCreate
		switch {
		case creates && exists[key]:
			return refusal.RowExists(op.Wire.Model, op.Wire.ID)
		case !creates && !exists[key]:
			return refusal.NoRow(pipeline.Result{}, op.Wire.Model, op.Wire.ID)
		}
		exists[key] = op.Wire.Action != api.CommitActionDelete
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
			return refusal.Own(refusal.CodeStaleContext, fmt.Sprintf("%s %q changed during the transaction", moved.Model, moved.ID))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
