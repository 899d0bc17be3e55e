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
type wantedRow[T any] struct {
	Row[T]
	settled, found bool
	misfit         error
}

// GetMany reads any number of rows, 50 to a request, or one by one from a
// server before 0.66.10. Each id appears once, in the order given, in either
// rows or missing. The rows are not one snapshot: each has its own Stamp.
// A row that does not fit T is in neither, and the error beside them has its [*RowError].
func (m *Model[T]) GetMany(ctx context.Context, ids []string, opts ...CallOption) (rows []Row[T], missing []string, err error) {
	wanted, seen := make([]wantedRow[T], 0, len(ids)), make(map[string]bool, len(ids))
	for _, id := range ids {
		if err := m.checkRow(id); err != nil {
			return nil, nil, invalid(err)
		}
		if !seen[id] {
			wanted, seen[id] = append(wanted, wantedRow[T]{Row: Row[T]{ID: id}}), true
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
	err = inChunks(ctx, wanted, readBatchSize, readBatchesInFlight, func(ctx context.Context, batch []wantedRow[T]) error {
		return m.readBatch(ctx, batch, &o)
	})
	if err == nil && slices.ContainsFunc(wanted, func(w wantedRow[T]) bool { return !w.settled }) {
		err = inChunks(ctx, wanted, 1, singleReadsInFlight, func(ctx context.Context, one []wantedRow[T]) error {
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
		case w.found:
			rows = append(rows, w.Row)
		default:
			missing = append(missing, w.ID)
		}
	}
	return rows, missing, errors.Join(misfits...)
}

// readBatch leaves a read that failed unsettled: made alone, it gets retries and an error of its own.
func (m *Model[T]) readBatch(ctx context.Context, batch []wantedRow[T], o *options) error {
	reads := make([]api.BatchedRead, len(batch))
	for i, w := range batch {
		reads[i] = readOf(m.name, w.ID)
	}
	var answers []batchAnswer[rowReply[T]]
	_, err := reader{m.client.pipe, o.Options}.sendBatch(ctx, reads, func(reply pipeline.Reply) (err error) {
		answers, err = decodeBatch[rowReply[T]](reply.Body, reads)
		if err != nil {
			answers, err = m.decodeBatchRowByRow(reply.Body, reads, batch)
		}
		return err
	})
	for i, answer := range answers {
		switch w := &batch[i]; {
		case answer.Result == nil:
			w.settled = errors.Is(&Error{Code: answer.Error.Code}, ErrNotFound)
		case answer.Result.Data == nil:
			w.settled = true
		default:
			w.Data, w.Stamp, w.settled, w.found = *answer.Result.Data, *answer.Result.Stamp, true, true
		}
	}
	return err
}

// decodeBatchRowByRow reads a batch that did not decode as a whole, and notes in batch which rows do not fit T.
func (m *Model[T]) decodeBatchRowByRow(body []byte, asked []api.BatchedRead, batch []wantedRow[T]) ([]batchAnswer[rowReply[T]], error) {
	raw, err := decodeBatch[rawReply](body, asked)
	answers := make([]batchAnswer[rowReply[T]], len(raw))
	for i, answer := range raw {
		answers[i].BatchedAnswer = answer.BatchedAnswer
		if answer.Result != nil {
			answers[i].Result = new(rowReply[T])
			*answers[i].Result, batch[i].misfit = m.typedReply(*answer.Result, batch[i].ID)
		}
	}
	return answers, err
}

func (m *Model[T]) readAlone(ctx context.Context, w *wantedRow[T], o *options) error {
	if w.settled {
		return nil
	}
	row, err := m.getAlone(ctx, reader{m.client.pipe, o.Options}, w.ID)
	if _, unfit := errors.AsType[*RowError](err); unfit {
		w.misfit = err
		return nil
	}
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	w.Row, w.found = row, err == nil
	return err
}
