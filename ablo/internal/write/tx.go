package write

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/ablo/internal/textedit"
)

// Tx is one round of a transaction: the rows that its function has read, and the writes that it has buffered.
type Tx struct {
	write *Write
	// commit sends the round's operations, guarded on the premises of write.
	commit func(context.Context, []Op) (Receipt, error)
	// batches joins the reads that work makes at the same time.
	batches read.Batches

	mu      sync.Mutex
	closed  bool
	err     error // the first failure, which dooms the round even if it was ignored
	reads   map[rowid.Row]*read.Target
	order   []*read.Target
	ops     []Op
	derived map[rowid.Row]bool  // created rows whose id is new, and so need no read
	listed  map[rowid.Row]int64 // the stamps at which lists showed rows to the work
	// listedLate has the rows that a list showed without the writes already buffered for them.
	listedLate map[rowid.Row]bool
	shown      map[*read.Target]bool // to the work, and not just read to guard a write
	views      map[rowid.Row]*txView
}

// txView is a row with the transaction's writes applied, as far as it has been read.
type txView struct {
	row     *read.Row // nil until the first read
	pending []api.CommitOperation
	written bool
}

func (tx *Tx) buffer(op Op) error {
	switch {
	case op.Err != nil:
		return refusal.Invalid(op.Err)
	case tx.listedLate[rowid.Of(op.Wire.Model, op.Wire.ID)]:
		return refusal.Invalid(fmt.Errorf("%s %q was listed after this transaction wrote it, and a list does not show that write: list first, or read the row with Get", op.Wire.Model, op.Wire.ID))
	case len(tx.ops) == MaxOperations:
		return refusal.Invalid(fmt.Errorf("a transaction holds at most %d writes", MaxOperations))
	}
	tx.ops = append(tx.ops, op)
	v := tx.viewOf(rowid.Of(op.Wire.Model, op.Wire.ID))
	v.pending, v.written = append(v.pending, op.Wire), true
	return nil
}

func (tx *Tx) knows(key rowid.Row) bool { return tx.reads[key] != nil || tx.derived[key] }

func (tx *Tx) checkRoomFor(rows int) error {
	if len(tx.order)+rows > maxPremises {
		return refusal.Invalid(fmt.Errorf("a transaction depends on at most %d rows", maxPremises))
	}
	return nil
}

// addAll keeps rows, unless reading them failed. A row that another goroutine read first stays as it was.
func (tx *Tx) addAll(rows []*read.Target, err error) error {
	for _, row := range rows {
		if err == nil && tx.reads[rowid.Of(row.Model, row.ID)] == nil {
			err, tx.shown[row] = tx.add(row), true
		}
	}
	return err
}

func (tx *Tx) add(row *read.Target) error {
	if err := tx.checkRoomFor(1); err != nil {
		return err
	}
	tx.reads[rowid.Of(row.Model, row.ID)], tx.order = row, append(tx.order, row)
	return nil
}

func (tx *Tx) viewOf(key rowid.Row) *txView {
	if tx.views[key] == nil {
		tx.views[key] = new(txView)
	}
	return tx.views[key]
}

// view returns a row as read, with the buffered writes applied.
func (tx *Tx) view(key rowid.Row) read.Row {
	v := tx.viewOf(key)
	if v.row == nil {
		v.row = &read.Row{ID: key.ID}
		if read := tx.reads[key]; read != nil {
			*v.row = read.Row
		}
	}
	for _, op := range v.pending {
		switch {
		case op.Action == api.CommitActionDelete:
			v.row.Data = nil
		case op.Action == api.CommitActionCreate:
			withID, _ := json.Marshal(map[string]string{"id": key.ID})
			v.row.Data = rowjson.Patched(withID, op.Data)
		case v.row.Data != nil:
			v.row.Data = textedit.Patched(v.row.Data, op.Data)
		}
	}
	v.pending = nil
	delete(tx.listedLate, key) // the work has now seen its own writes
	return *v.row
}

func (tx *Tx) close() {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.closed = true
}
