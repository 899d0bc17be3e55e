package ablo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/lease"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Tx is one round of [Client.Transact] or [Claim.Transact]. It is safe for concurrent use, and
// only until the function that was handed it returns.
type Tx struct {
	write *write
	// commit sends the round's operations, guarded on the premises of write.
	commit func(context.Context, []Op) (Receipt, error)
	// batches joins the reads that work makes at the same time.
	batches readBatches

	mu      sync.Mutex
	closed  bool
	err     error // the first failure, which dooms the round even if it was ignored
	reads   map[lease.Row]*txRow
	order   []*txRow
	ops     []Op
	derived map[lease.Row]bool // created rows whose id is new, and so need no read
	views   map[lease.Row]*txView
}

// txView is a row with the transaction's writes applied, as far as it has been read.
type txView struct {
	row     *rawRow // nil until the first read
	pending []api.CommitOperation
}

// txRow is a row as the transaction first saw it. Data is nil if it was missing.
type txRow struct {
	model string
	rawRow
	shown bool // to the work, and not just read to guard a write
}

// TxModel is a model inside a transaction. Its writes are buffered until the
// commit; one that is refused fails the transaction, even if its error is ignored.
type TxModel[T any] struct {
	model *Model[T]
	tx    *Tx
}

// In returns the model inside a transaction.
func (m *Model[T]) In(tx *Tx) TxModel[T] { return TxModel[T]{m, tx} }

// Get reads a row, with the transaction's own writes applied, and makes the
// commit depend on it. A missing row gives [ErrNotFound], and must stay missing.
// Concurrent calls share a request.
func (m TxModel[T]) Get(ctx context.Context, id string) (Row[T], error) {
	key := lease.RowOf(m.model.name, id)
	var row rawRow
	known := false
	view := func() {
		known = m.tx.knows(key)
		if known {
			row = m.tx.view(key)
		}
	}
	if err := m.locked(func() error { view(); return nil }); err != nil {
		return Row[T]{}, err
	}
	if !known {
		seen, err := m.tx.observe(ctx, m.model.name, id)
		if err := m.locked(func() error {
			err := m.tx.addAll([]*txRow{{model: m.model.name, rawRow: seen, shown: true}}, err)
			view()
			return err
		}); err != nil {
			return Row[T]{}, err
		}
	}
	if row.Data == nil {
		return Row[T]{}, rowNotFound(pipeline.Result{}, m.model.name, id)
	}
	return m.model.decodeRow(row)
}

// GetMany is [TxModel.Get] for many rows, 50 to a request. Its results are those of [Model.GetMany].
func (m TxModel[T]) GetMany(ctx context.Context, ids []string) (rows []Row[T], missing []string, err error) {
	var (
		distinct []string
		unread   []*txRow
	)
	err = m.locked(func() error {
		seen := make(map[string]bool, len(ids))
		for _, id := range ids {
			if err := m.model.checkRow(id); err != nil {
				return invalid(err)
			}
			if seen[id] {
				continue
			}
			seen[id], distinct = true, append(distinct, id)
			if !m.tx.knows(lease.RowOf(m.model.name, id)) {
				unread = append(unread, &txRow{model: m.model.name, rawRow: rawRow{ID: id}, shown: true})
			}
		}
		return m.tx.checkRoomFor(len(unread))
	})
	if err != nil {
		return nil, nil, err
	}
	readErr := m.tx.write.reader().observeAll(ctx, unread)
	if err := m.locked(func() error { return m.tx.addAll(unread, readErr) }); err != nil {
		return nil, nil, err
	}
	var misfits []error
	for _, id := range distinct {
		row, err := m.Get(ctx, id) // it is known by now, so nothing is sent
		_, unfit := errors.AsType[*RowError](err)
		switch {
		case unfit:
			misfits = append(misfits, err)
		case errors.Is(err, ErrNotFound):
			missing = append(missing, id)
		case err != nil:
			return nil, nil, err
		default:
			rows = append(rows, row)
		}
	}
	return rows, missing, errors.Join(misfits...)
}

// observe reads a row together with those that other goroutines of the work ask for at this moment.
func (tx *Tx) observe(ctx context.Context, model, id string) (rawRow, error) {
	r := tx.write.reader()
	reply, err := r.join(ctx, &tx.batches, shortestLinger, readOf(model, id))
	if err != nil {
		return rawRow{}, err
	}
	return r.observeFrom(ctx, model, id, reply)
}

// Create adds a row, and returns its id.
func (m TxModel[T]) Create(data T) (id string, err error) {
	op := m.model.CreateOp(data)
	err = m.locked(func() error {
		if op.wire.ID == "" {
			op.wire.ID = derivedOpRowID(op.wire.Model, m.tx.write.key, len(m.tx.ops))
			if m.tx.derived == nil {
				m.tx.derived = map[lease.Row]bool{}
			}
			m.tx.derived[lease.RowOf(op.wire.Model, op.wire.ID)] = true
		}
		return m.tx.buffer(op)
	})
	return op.wire.ID, err
}

// Update sets some top-level fields of a row.
func (m TxModel[T]) Update(id string, set Fields) error { return m.write(m.model.UpdateOp(id, set)) }

// Modify reads a row, lets change edit it, and updates the fields that changed.
func (m TxModel[T]) Modify(ctx context.Context, id string, change func(*T) error) error {
	stored, err := NewModel[json.RawMessage](m.model.client, m.model.name).In(m.tx).Get(ctx, id)
	if err != nil {
		return err
	}
	op := m.model.op(api.CommitActionUpdate, id)
	_, op.wire.Data, err = m.model.edit(stored, change)
	if reason, own := errors.AsType[gaveUp](err); own {
		return reason.error
	}
	if err != nil || op.wire.Data == nil {
		return m.locked(func() error { return err })
	}
	return m.write(op)
}

// Delete removes a row.
func (m TxModel[T]) Delete(id string) error { return m.write(m.model.DeleteOp(id)) }

func (m TxModel[T]) write(op Op) error { return m.locked(func() error { return m.tx.buffer(op) }) }

// locked runs step on an open transaction, and remembers a failure.
func (m TxModel[T]) locked(step func() error) (err error) {
	m.tx.mu.Lock()
	defer m.tx.mu.Unlock()
	switch {
	case m.tx.closed:
		return invalid(errors.New("the transaction has ended"))
	case !m.model.client.pipe.SameCaller(m.tx.write.client.pipe):
		err = invalid(fmt.Errorf("model %s belongs to a client with another key or server than the transaction", m.model.name))
	default:
		err = step()
	}
	m.tx.err = cmp.Or(m.tx.err, err)
	return err
}

func (tx *Tx) buffer(op Op) error {
	switch {
	case op.err != nil:
		return invalid(op.err)
	case len(tx.ops) == maxOperations:
		return invalid(fmt.Errorf("a transaction holds at most %d writes", maxOperations))
	}
	tx.ops = append(tx.ops, op)
	v := tx.viewOf(lease.RowOf(op.wire.Model, op.wire.ID))
	v.pending = append(v.pending, op.wire)
	return nil
}

func (tx *Tx) knows(key lease.Row) bool { return tx.reads[key] != nil || tx.derived[key] }

func (tx *Tx) checkRoomFor(rows int) error {
	if len(tx.order)+rows > maxPremises {
		return invalid(fmt.Errorf("a transaction depends on at most %d rows", maxPremises))
	}
	return nil
}

// addAll keeps rows, unless reading them failed. A row that another goroutine read first stays as it was.
func (tx *Tx) addAll(rows []*txRow, err error) error {
	for _, row := range rows {
		if err == nil && tx.reads[lease.RowOf(row.model, row.ID)] == nil {
			err = tx.add(row)
		}
	}
	return err
}

func (tx *Tx) add(row *txRow) error {
	if err := tx.checkRoomFor(1); err != nil {
		return err
	}
	tx.reads[lease.RowOf(row.model, row.ID)], tx.order = row, append(tx.order, row)
	return nil
}

func (tx *Tx) viewOf(key lease.Row) *txView {
	if tx.views[key] == nil {
		tx.views[key] = new(txView)
	}
	return tx.views[key]
}

// view returns a row as read, with the buffered writes applied.
func (tx *Tx) view(key lease.Row) rawRow {
	v := tx.viewOf(key)
	if v.row == nil {
		v.row = &rawRow{ID: key.ID}
		if read := tx.reads[key]; read != nil {
			*v.row = read.rawRow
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
			v.row.Data = patchedWithEdits(v.row.Data, op.Data)
		}
	}
	v.pending = nil
	return *v.row
}

func (tx *Tx) close() {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.closed = true
}
