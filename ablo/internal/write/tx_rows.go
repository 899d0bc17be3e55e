package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// TxRows is one model inside a transaction. A call that fails dooms the transaction, even if its error is ignored.
type TxRows struct {
	Tx     *Tx
	Client *Client
	Model  string
	// Options are those of a read that has some of its own.
	Options pipeline.Options
}

// Read returns a row with the transaction's own writes applied, and makes the commit depend on it.
func (m TxRows) Read(ctx context.Context, id string) (read.Row, error) {
	rows, err := m.readWith([]string{id}, func(unread []*read.Target) (err error) {
		if err = m.Tx.write.awaitOwnWrites(ctx, m.Model, id); err == nil {
			unread[0].Row, err = m.reader().ObserveWith(ctx, &m.Tx.batches, m.Model, id)
		}
		return err
	})
	switch {
	case err != nil:
		return read.Row{}, err
	case rows[0].Data == nil:
		return read.Row{}, refusal.NoRow(pipeline.Result{}, m.Model, id)
	}
	return rows[0], nil
}

// ReadMany is Read for distinct ids. A missing row has no Data.
func (m TxRows) ReadMany(ctx context.Context, ids []string) ([]read.Row, error) {
	return m.readWith(ids, func(unread []*read.Target) error { return m.Tx.write.observeAll(ctx, m.reader(), unread) })
}

// readWith calls observe, without the lock, for the rows that the transaction has not read yet.
func (m TxRows) readWith(ids []string, observe func([]*read.Target) error) (rows []read.Row, err error) {
	var unread []*read.Target
	err = m.locked(func() error {
		for _, id := range ids {
			if err := rowid.Check(m.Model, id); err != nil {
				return refusal.Invalid(err)
			}
			if !m.Tx.knows(rowid.Of(m.Model, id)) {
				unread = append(unread, read.NewTarget(m.Model, id))
			}
		}
		return m.Tx.checkRoomFor(len(unread))
	})
	if err == nil && len(unread) > 0 {
		err = observe(unread)
	}
	err = m.locked(func() error {
		if err := m.Tx.addAll(unread, err); err != nil {
			return err
		}
		for _, id := range ids {
			rows = append(rows, m.Tx.view(rowid.Of(m.Model, id)))
		}
		return nil
	})
	return rows, err
}

func (m TxRows) reader() read.Reader {
	r := m.Tx.write.reader()
	r.Options.Err, r.Options.Capture = m.Options.Err, m.Options.Capture
	r.Options.RequestID = cmp.Or(m.Options.RequestID, r.Options.RequestID)
	return r
}

// Create buffers a create, and returns the row's id.
func (m TxRows) Create(op Op) (id string, err error) {
	err = m.locked(func() error {
		if op.Wire.ID == "" {
			op.Wire.ID = derivedOpRowID(op.Wire.Model, m.Tx.write.Key, len(m.Tx.ops))
			if m.Tx.derived == nil {
				m.Tx.derived = map[rowid.Row]bool{}
			}
			m.Tx.derived[rowid.Of(op.Wire.Model, op.Wire.ID)] = true
		}
		return m.Tx.buffer(op)
	})
	return op.Wire.ID, err
}

// Modify reads a row, and buffers the patch that edit makes of it.
func (m TxRows) Modify(ctx context.Context, id string, edit Editor) error {
	stored, err := m.Read(ctx, id)
	if err != nil {
		return err
	}
	patch, err := edit(stored)
	if reason, own := errors.AsType[gaveUp](err); own {
		return reason.error
	}
	if err != nil || patch == nil {
		return m.locked(func() error { return err })
	}
	return m.Write(patchOp(m.Model, id, patch))
}

// Write buffers an operation.
func (m TxRows) Write(op Op) error { return m.locked(func() error { return m.Tx.buffer(op) }) }

// NoteListed remembers that a list showed a row to the transaction's function, so that a write to it is guarded on that list.
func (m TxRows) NoteListed(id string, stamp int64) {
	tx, key := m.Tx, rowid.Of(m.Model, id)
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if !m.Client.Pipe.SameCaller(tx.write.client.Pipe) {
		return
	}
	if tx.listed == nil {
		tx.listed, tx.listedLate = map[rowid.Row]int64{}, map[rowid.Row]bool{}
	}
	if _, listed := tx.listed[key]; !listed {
		tx.listed[key] = stamp
	}
	if v := tx.views[key]; v != nil && v.written {
		tx.listedLate[key] = true
	}
}

// locked runs step on an open transaction, and remembers a failure.
func (m TxRows) locked(step func() error) (err error) {
	m.Tx.mu.Lock()
	defer m.Tx.mu.Unlock()
	switch {
	case m.Tx.closed:
		return refusal.Invalid(errors.New("the transaction has ended"))
	case !m.Client.Pipe.SameCaller(m.Tx.write.client.Pipe):
		err = refusal.Invalid(fmt.Errorf("model %s belongs to a client with another key or server than the transaction, "+
			"which cannot guard its rows: read it with the outer context", m.Model))
	default:
		err = step()
	}
	m.Tx.err = cmp.Or(m.Tx.err, err)
	return err
}
