package ablo

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Get reads one row. A missing row gives [ErrNotFound], and one that does not fit T a [*RowError].
// Under a rate limit, concurrent calls without options share a request.
// With the context of a transaction, it is [TxModel.Get].
func (m *Model[T]) Get(ctx context.Context, id string, opts ...CallOption) (Row[T], error) {
	return typedRow[T](m.core.getRow(ctx, id, opts))
}

func (m *anyModel) getRow(ctx context.Context, id string, opts []CallOption) (anyRow, error) {
	r := m.reader(opts)
	if tx := transactionOf(ctx); tx != nil {
		return anyTxModel{m, tx, r.options}.get(ctx, id)
	}
	return m.get(ctx, r, id)
}

func (m *anyModel) reader(opts []CallOption) reader {
	return reader{m.client.pipe, collect(opts).Options}
}

// get returns a missing row's stamp beside ErrNotFound, where the server gave one.
func (m *anyModel) get(ctx context.Context, r reader, id string) (anyRow, error) {
	shared := r.shared()
	underWay := shared.underWay.Add(1)
	defer shared.underWay.Add(-1)
	if underWay == 1 {
		return m.getAlone(ctx, r, id)
	}
	reply, err := r.inCompany(ctx, readOf(m.name, id), underWay)
	switch {
	case err != nil:
		return anyRow{}, err
	case reply == nil:
		return m.getAlone(ctx, r, id)
	case reply.Data == nil:
		return anyRow{ID: id, Stamp: *reply.Stamp}, rowNotFound(pipeline.Result{Status: http.StatusOK}, m.name, id)
	}
	return m.decodeRow(rawRow{ID: id, Data: *reply.Data, Stamp: *reply.Stamp})
}

// getAlone is get in a request of its own.
func (m *anyModel) getAlone(ctx context.Context, r reader, id string) (anyRow, error) {
	req := m.onRow(built(api.NewGetModelRowRequest(r.pipe.Server(), m.name, id)), id)
	var reply readResult
	result, err := r.pipe.Send(ctx, pipeline.Call{Request: req, Options: r.options, Accept: func(answer pipeline.Reply) (err error) {
		reply, err = m.readFrom(answer.Body, id)
		return err
	}})
	if err = cmp.Or(err, reply.misfit); err != nil {
		return anyRow{}, err
	}
	if reply.data == nil {
		return anyRow{ID: id, Stamp: *reply.stamp}, rowNotFound(result, m.name, id)
	}
	m.shape.NilNulls(reply.data)
	return anyRow{ID: id, Data: reply.data, Stamp: *reply.stamp}, nil
}

// readResult is a readable reply to the read of one row. The row may still be missing, or not fit T.
type readResult struct {
	data   any
	stamp  *int64
	misfit error
}

func (m *anyModel) readFrom(body []byte, id string) (result readResult, err error) {
	result.data, result.stamp, err = m.decodeRead(body)
	if err != nil {
		// The row is decoded apart from the rest, so that an error is known to be the row's.
		var raw rawReply
		if err := codec.Unmarshal(body, &raw); err != nil {
			return readResult{}, err
		}
		result = readResult{stamp: raw.Stamp}
		if raw.Data != nil {
			row, unfit := m.decodeRow(rawRow{ID: id, Data: *raw.Data})
			result.data, result.misfit = row.Data, unfit
		}
	}
	if result.stamp == nil {
		return readResult{}, fmt.Errorf(`%w: a row has "data" and "stamp"`, pipeline.ErrMalformed)
	}
	return result, nil
}
