package ablo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// reader makes the reads that a call needs, with rows as they are stored.
type reader struct {
	pipe    *pipeline.Pipeline
	options pipeline.Options
}

func (r reader) row(ctx context.Context, model, id string) (rawRow, error) {
	return typedRow[json.RawMessage](newAnyModel(nil, model, rawRows).get(ctx, r, id))
}

// observe reads a row so that it can be guarded. A missing row has a stamp and no Data.
func (r reader) observe(ctx context.Context, model, id string) (rawRow, error) {
	row, err := r.row(ctx, model, id)
	refusal, _ := errors.AsType[*Error](err)
	switch {
	case !errors.Is(err, ErrNotFound):
		return row, err
	case refusal.Status == http.StatusOK:
		return row, nil
	}
	// A 404 has no stamp, but a list has.
	row, _, err = r.listRow(ctx, model, id)
	return row, err
}

// observeFrom is observe for a row that a batch may have read already. If not, reply is nil.
func (r reader) observeFrom(ctx context.Context, model, id string, reply *rawReply) (rawRow, error) {
	if reply == nil {
		return r.observe(ctx, model, id)
	}
	row := rawRow{ID: id, Stamp: *reply.Stamp}
	if reply.Data != nil {
		row.Data = *reply.Data
	}
	return row, nil
}

// hasMoved reports whether a row has changed since it was observed. listed is a batch's answer to listOf, or nil.
func (r reader) hasMoved(ctx context.Context, model string, seen rawRow, listed *rawPage) (bool, error) {
	// A list can give the row's own stamp, where a read may give only the log's head.
	now, ownStamp, err := r.listRowFrom(ctx, model, seen.ID, listed)
	if err == nil && now.Data == nil { // lists may leave out archived rows
		now, err = r.observe(ctx, model, seen.ID)
	}
	switch {
	case err != nil:
		return false, err
	case (now.Data == nil) != (seen.Data == nil):
		return true, nil
	case ownStamp || now.Stamp <= seen.Stamp:
		return now.Stamp > seen.Stamp, nil
	}
	// With no stamp to go by, a change that was undone again goes unseen.
	var was, is Fields
	_, _ = codec.Unmarshal(seen.Data, &was), codec.Unmarshal(now.Data, &is) // a missing row stays nil
	return !reflect.DeepEqual(was, is), nil
}

// listRow finds a row by a list. Its stamp is the log's head, unless ownStamp.
func (r reader) listRow(ctx context.Context, model, id string) (row rawRow, ownStamp bool, err error) {
	params, err := Query{Where: []Clause{Eq("id", id)}}.params()
	if err != nil {
		return row, false, prefixed(err)
	}
	req := built(api.NewListModelRowsRequest(r.pipe.Server(), model, &params))
	page, _, err := fetch(ctx, r.pipe, req, &r.options, func(p *pageReply[json.RawMessage]) bool { return p.Data != nil })
	if err != nil {
		return rawRow{ID: id}, false, err
	}
	return rowInPage(&page, id)
}

// listOf is listRow's request as a part of a batch.
func listOf(model, id string) api.BatchedRead {
	where, _ := encodeClauses([]Clause{Eq("id", id)}) // the id has been read, so it is valid text
	return api.BatchedRead{Kind: api.BatchedReadKindList, Model: model, Query: &map[string]string{"where": where}}
}

// listRowFrom is listRow for a row that a batch may have listed already. If not, page is nil.
func (r reader) listRowFrom(ctx context.Context, model, id string, page *rawPage) (row rawRow, ownStamp bool, err error) {
	if page == nil {
		return r.listRow(ctx, model, id)
	}
	return rowInPage(page, id)
}

func rowInPage(page *rawPage, id string) (row rawRow, ownStamp bool, err error) {
	row = rawRow{ID: id, Stamp: page.Stamp}
	if len(page.Data) == 0 {
		return row, false, nil
	}
	var listed struct {
		ID string `json:"id"`
	}
	row.Data = page.Data[0]
	if codec.Unmarshal(row.Data, &listed) != nil || listed.ID != id {
		return rawRow{}, false, errors.New("ablo: the server ignored a filter on the row id")
	}
	ownStamp = len(page.Evidence) > 0 && page.Evidence[0].ID == id
	if ownStamp {
		row.Stamp = page.Evidence[0].Stamp
	}
	return row, ownStamp, nil
}

// inChunks runs work on a few chunks at a time, up to the first failure.
func inChunks[E any](ctx context.Context, all []E, size, inFlight int, work func(context.Context, []E) error) error {
	group, ctx := relay.WithContext(ctx)
	group.SetLimit(inFlight)
	for chunk := range slices.Chunk(all, size) {
		if ended := pipeline.ContextError(ctx); ended != nil {
			return cmp.Or(group.Wait(), prefixed(ended))
		}
		group.Go(func() error { return work(ctx, chunk) })
	}
	return group.Wait()
}
