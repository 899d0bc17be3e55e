package write

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/ablo/internal/turns"
)

// errNotOurTurn ends a run of a transaction's function whose commit would race another call of the same client.
var errNotOurTurn = errors.New("another call is writing the row")

// txTurn lets one client's transactions that write the same row take turns. Racing would
// cost each of them a refused commit for every one that wins. A transaction waits for
// one row at most, so two can never wait for each other.
type txTurn struct {
	row    rowid.Row
	waiter *turns.Waiter
}

func (t *txTurn) leave() {
	if t.waiter != nil {
		t.waiter.Leave()
	}
}

func (t *txTurn) await(ctx context.Context) error {
	if t.waiter == nil {
		return nil
	}
	if _, err := t.waiter.Wait(ctx); err != nil {
		return refusal.Prefixed(err)
	}
	return nil
}

// around passes the turn on if work takes long, as it does for the function of a Modify.
func (t *txTurn) around(work Work) Work {
	if t.waiter == nil {
		return work
	}
	return func(ctx context.Context, tx *Tx) (err error) {
		t.waiter.Edit(func() { err = work(ctx, tx) })
		return err
	}
}

// commit sends a round's operations, unless it is sure to be stale or another call has the turn.
func (t *txTurn) commit(ctx context.Context, tx *Tx, ops []Op) (Receipt, error) {
	w := tx.write
	for _, row := range tx.order {
		if err := w.checkCaughtUp(row.Row); err != nil {
			return Receipt{}, err
		}
	}
	if row, ok := t.choose(tx); ok && (t.waiter == nil || row != t.row) {
		t.leave()
		t.row, t.waiter = row, w.client.Turns().Join(ctx, row, w.pipe.Settings(), false)
		if !t.waiter.IsNext() {
			return Receipt{}, errNotOurTurn
		}
	}
	return w.Commit(ctx, ops)
}

// choose returns the row to take turns on: a written one that the last round lost on, or else the first that is written.
func (t *txTurn) choose(tx *Tx) (row rowid.Row, ok bool) {
	for _, op := range tx.ops {
		written := rowid.Of(op.Wire.Model, op.Wire.ID)
		if tx.reads[written] == nil {
			continue
		}
		if lost := tx.write.lostTo; lost != nil && len(lost.Conflicts) > 0 && lost.Conflicts[0].ID == written.ID {
			return written, true
		}
		row, ok = cmp.Or(row, written), true
	}
	return cmp.Or(t.row, row), ok
}

// backoff is the row's own wait after a stale round, or zero if there is no row.
func (t *txTurn) backoff(longest time.Duration) time.Duration {
	if t.waiter == nil {
		return 0
	}
	return t.waiter.Backoff(longest)
}
