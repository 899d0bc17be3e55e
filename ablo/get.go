package ablo

import (
	"context"
	"errors"
	"sync"

	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/write"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Get reads one row. A missing row gives [ErrNotFound], and one that does not fit T a [*RowError].
// Under a rate limit, concurrent calls without options share a request.
// With the context of a transaction, it is [TxModel.Get].
//
// A read waits up to 25 ms for others with the same API key, of any model. It never joins a request
// that has left, so it sees every write that was confirmed before it began. A shared request carries no
// value of any caller's context. If your transport looks for one, such as a tenant or a trace, the
// answer is dropped, and that key's reads go alone from then on.
func (m *Model[T]) Get(ctx context.Context, id string, opts ...CallOption) (Row[T], error) {
	return typedRow[T](m.core.getRow(ctx, id, opts))
}

func (m *anyModel) getRow(ctx context.Context, id string, opts []CallOption) (anyRow, error) {
	r := m.reader(opts)
	if tx := write.TransactionOf(ctx); tx != nil {
		return m.in(tx, r.Options).get(ctx, id)
	}
	row := anyRow{ID: id}
	stored, err := r.Get(ctx, m.name, id, func(body []byte) bool {
		// A reply that does not decode is read again as raw JSON, so that an error is known to be the row's.
		data, stamp, err := m.decodeRead(body)
		if err == nil && data != nil && stamp != nil {
			row.Data, row.Stamp = data, *stamp
		}
		return row.Data != nil
	})
	switch {
	case err != nil:
		return anyRow{ID: stored.ID, Stamp: stored.Stamp}, err
	case row.Data == nil:
		return m.decodeRow(stored)
	}
	m.shape.NilNulls(row.Data)
	return row, nil
}

func (m *anyModel) reader(opts []CallOption) read.Reader {
	return read.Reader{Pipe: m.client.pipe, Options: collect(opts).Options}
}

// GetMany reads any number of rows, 50 to a request, or one by one from a
// server before 0.66.10. Each id appears once, in the order given, in either
// rows or missing. The rows are not one snapshot: each has its own Stamp.
// A row that does not fit T is in neither, and the error beside them has its [*RowError].
// With the context of a transaction, it is [TxModel.GetMany].
func (m *Model[T]) GetMany(ctx context.Context, ids []string, opts ...CallOption) (rows []Row[T], missing []string, err error) {
	found, missing, err := m.core.getMany(ctx, ids, opts)
	return typedRows[T](found), missing, err
}

func (m *anyModel) getMany(ctx context.Context, ids []string, opts []CallOption) ([]anyRow, []string, error) {
	r := m.reader(opts)
	if capture := r.Options.Capture; capture != nil {
		var turn sync.Mutex
		r.Options.Capture = func(result pipeline.Result) {
			turn.Lock()
			defer turn.Unlock()
			capture(result)
		}
	}
	if tx := write.TransactionOf(ctx); tx != nil {
		return m.in(tx, r.Options).getMany(ctx, ids)
	}
	return m.readMany(ids, func(distinct []string) ([]rawRow, error) { return r.Many(ctx, m.name, distinct) })
}

// readMany passes each id once to readAll, and sorts its rows into those found, those missing and those that do not fit.
func (m *anyModel) readMany(ids []string, readAll func([]string) ([]rawRow, error)) (rows []anyRow, missing []string, err error) {
	distinct, seen := make([]string, 0, len(ids)), make(map[string]bool, len(ids))
	for _, id := range ids {
		if !seen[id] {
			distinct, seen[id] = append(distinct, id), true
		}
	}
	stored, err := readAll(distinct)
	if err != nil {
		return nil, nil, err
	}
	var misfits []error
	for _, raw := range stored {
		if raw.Data == nil {
			missing = append(missing, raw.ID)
		} else if row, err := m.decodeRow(raw); err != nil {
			misfits = append(misfits, err)
		} else {
			rows = append(rows, row)
		}
	}
	return rows, missing, errors.Join(misfits...)
}
