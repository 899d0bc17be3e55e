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

// TxModel is a model inside a transaction. Its writes are buffered until the
// commit; one that is refused fails the transaction, even if its error is ignored.
type TxModel[T any] struct{ core anyTxModel }

// anyTxModel is a [TxModel] without its type parameter, so that it is compiled once and not for each T.
type anyTxModel struct {
	model *anyModel
	tx    *Tx
	// options are those of a Get or GetMany that was made with the transaction's context.
	options pipeline.Options
}

func (m anyTxModel) reader() read.Reader {
	r := m.tx.write.reader()
	r.Options.Err, r.Options.Capture = m.options.Err, m.options.Capture
	r.Options.RequestID = cmp.Or(m.options.RequestID, r.Options.RequestID)
	return r
}

// In returns the model inside a transaction.
func (m *Model[T]) In(tx *Tx) TxModel[T] { return TxModel[T]{anyTxModel{model: m.core, tx: tx}} }

// Get reads a row, with the transaction's own writes applied, and makes the
// commit depend on it. A missing row gives [ErrNotFound], and must stay missing.
// Concurrent calls share a request.
func (m TxModel[T]) Get(ctx context.Context, id string) (Row[T], error) {
	return typedRow[T](m.core.get(ctx, id))
}

func (m anyTxModel) get(ctx context.Context, id string) (anyRow, error) {
	stored, err := m.read(ctx, id)
	if err != nil {
		return anyRow{}, err
	}
	return m.model.decodeRow(stored)
}

func (m anyTxModel) read(ctx context.Context, id string) (rawRow, error) {
	key := rowid.Of(m.model.name, id)
	var row rawRow
	known := false
	view := func() {
		known = m.tx.knows(key)
		if known {
			row = m.tx.view(key)
		}
	}
	if err := m.locked(func() error { view(); return nil }); err != nil {
		return rawRow{}, err
	}
	if !known {
		seen, err := m.observe(ctx, id)
		if err := m.locked(func() error {
			err := m.tx.addAll([]*read.Target{{Model: m.model.name, Row: seen}}, err)
			view()
			return err
		}); err != nil {
			return rawRow{}, err
		}
	}
	if row.Data == nil {
		return rawRow{}, refusal.NoRow(pipeline.Result{}, m.model.name, id)
	}
	return row, nil
}

// GetMany is [TxModel.Get] for many rows, 50 to a request. Its results are those of [Model.GetMany].
func (m TxModel[T]) GetMany(ctx context.Context, ids []string) (rows []Row[T], missing []string, err error) {
	found, missing, err := m.core.getMany(ctx, ids)
	return typedRows[T](found), missing, err
}

func (m anyTxModel) getMany(ctx context.Context, ids []string) (rows []anyRow, missing []string, err error) {
	var (
		distinct []string
		unread   []*read.Target
	)
	err = m.locked(func() error {
		seen := make(map[string]bool, len(ids))
		for _, id := range ids {
			if err := m.model.checkRow(id); err != nil {
				return refusal.Invalid(err)
			}
			if seen[id] {
				continue
			}
			seen[id], distinct = true, append(distinct, id)
			if !m.tx.knows(rowid.Of(m.model.name, id)) {
				unread = append(unread, &read.Target{Model: m.model.name, Row: rawRow{ID: id}})
			}
		}
		return m.tx.checkRoomFor(len(unread))
	})
	if err != nil {
		return nil, nil, err
	}
	readErr := m.tx.write.observeAll(ctx, m.reader(), unread)
	if err := m.locked(func() error { return m.tx.addAll(unread, readErr) }); err != nil {
		return nil, nil, err
	}
	var misfits []error
	for _, id := range distinct {
		row, err := m.get(ctx, id) // it is known by now, so nothing is sent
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
func (m anyTxModel) observe(ctx context.Context, id string) (rawRow, error) {
	tx, model, r := m.tx, m.model.name, m.reader()
	if err := tx.write.awaitOwnWrites(ctx, model, id); err != nil {
		return rawRow{}, err
	}
	return r.ObserveWith(ctx, &tx.batches, model, id)
}

// Create adds a row, and returns its id.
func (m TxModel[T]) Create(data T) (id string, err error) {
	return m.core.create(&data)
}

func (m anyTxModel) create(row any) (id string, err error) {
	op := m.model.createOp(row)
	err = m.locked(func() error {
		if op.wire.ID == "" {
			op.wire.ID = derivedOpRowID(op.wire.Model, m.tx.write.key, len(m.tx.ops))
			if m.tx.derived == nil {
				m.tx.derived = map[rowid.Row]bool{}
			}
			m.tx.derived[rowid.Of(op.wire.Model, op.wire.ID)] = true
		}
		return m.tx.buffer(op)
	})
	return op.wire.ID, err
}

// Update sets some top-level fields of a row.
func (m TxModel[T]) Update(id string, set Fields) error {
	return m.core.write(m.core.model.updateOp(id, set))
}

// Modify reads a row, lets change edit it, and updates the fields that changed.
func (m TxModel[T]) Modify(ctx context.Context, id string, change func(*T) error) error {
	return m.core.modify(ctx, id, anyChange(change))
}

func (m anyTxModel) modify(ctx context.Context, id string, change func(any) error) error {
	stored, err := m.read(ctx, id)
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
func (m TxModel[T]) Delete(id string) error {
	return m.core.write(m.core.model.op(api.CommitActionDelete, id))
}

func (m anyTxModel) write(op Op) error { return m.locked(func() error { return m.tx.buffer(op) }) }

// locked runs step on an open transaction, and remembers a failure.
func (m anyTxModel) locked(step func() error) (err error) {
	m.tx.mu.Lock()
	defer m.tx.mu.Unlock()
	switch {
	case m.tx.closed:
		return refusal.Invalid(errors.New("the transaction has ended"))
	case !m.model.client.pipe.SameCaller(m.tx.write.client.pipe):
		err = refusal.Invalid(fmt.Errorf("model %s belongs to a client with another key or server than the transaction, which cannot guard its rows: read it with the outer context", m.model.name))
	default:
		err = step()
	}
	m.tx.err = cmp.Or(m.tx.err, err)
	return err
}
