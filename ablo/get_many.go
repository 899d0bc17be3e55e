package ablo

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const singleReadsInFlight = 8

// wantedRow is one id of a GetMany, and what is known of it.
type wantedRow struct {
	id      string
	row     anyRow // has Data if it was found
	settled bool
	misfit  error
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

func (m *anyModel) getMany(ctx context.Context, ids []string, opts []CallOption) (rows []anyRow, missing []string, err error) {
	wanted, seen := make([]wantedRow, 0, len(ids)), make(map[string]bool, len(ids))
	for _, id := range ids {
		if err := m.checkRow(id); err != nil {
			return nil, nil, invalid(err)
		}
		if !seen[id] {
			wanted, seen[id] = append(wanted, wantedRow{id: id}), true
		}
	}
	o := collect(opts)
	if capture := o.Capture; capture != nil {
		var turn sync.Mutex
		o.Capture = func(r pipeline.Result) {
			turn.Lock()
			defer turn.Unlock()
			capture(r)
		}
	}
	if tx := transactionOf(ctx); tx != nil {
		return anyTxModel{m, tx, o.Options}.getMany(ctx, ids)
	}
	err = inChunks(ctx, wanted, readBatchSize, readBatchesInFlight, func(ctx context.Context, batch []wantedRow) error {
		return m.readBatch(ctx, batch, &o)
	})
	if err == nil && slices.ContainsFunc(wanted, func(w wantedRow) bool { return !w.settled }) {
		err = inChunks(ctx, wanted, 1, singleReadsInFlight, func(ctx context.Context, one []wantedRow) error {
			return m.readAlone(ctx, &one[0], &o)
		})
	}
	if err != nil {
		return nil, nil, err
	}
	var misfits []error
	for _, w := range wanted {
		switch {
		case w.misfit != nil:
			misfits = append(misfits, w.misfit)
		case w.row.Data != nil:
			rows = append(rows, w.row)
		default:
			missing = append(missing, w.id)
		}
	}
	return rows, missing, errors.Join(misfits...)
}

// readBatch leaves a read that failed unsettled: made alone, it gets retries and an error of its own.
func (m *anyModel) readBatch(ctx context.Context, batch []wantedRow, o *options) error {
	reads := make([]api.BatchedRead, len(batch))
	for i, w := range batch {
		reads[i] = readOf(m.name, w.id)
	}
	var answers []batchAnswer[rawReply]
	_, err := reader{m.client.pipe, o.Options}.sendBatch(ctx, reads, func(reply pipeline.Reply) (err error) {
		answers, err = decodeBatch(reply.Body, reads, answersRead)
		return err
	})
	for i, answer := range answers {
		w := &batch[i]
		w.settled = answer.Result != nil || errors.Is(&Error{Code: answer.Error.Code}, ErrNotFound)
		if answer.Result != nil && answer.Result.Data != nil {
			w.row, w.misfit = m.decodeRow(rawRow{ID: w.id, Data: *answer.Result.Data, Stamp: *answer.Result.Stamp})
		}
	}
	return err
}

func (m *anyModel) readAlone(ctx context.Context, w *wantedRow, o *options) error {
	if w.settled {
		return nil
	}
	row, err := m.getAlone(ctx, reader{m.client.pipe, o.Options}, w.id)
	if _, unfit := errors.AsType[*RowError](err); unfit {
		w.misfit = err
		return nil
	}
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	w.row = row
	return err
}
