package read

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// Observe reads a row so that it can be guarded. A missing row has a stamp and no Data.
func (r Reader) Observe(ctx context.Context, model, id string) (Row, error) {
	row, err := r.Row(ctx, model, id)
	refused := refusal.Of(err)
	switch {
	case !errors.Is(err, pipeline.ErrNotFound):
		return row, err
	case refused.Status == http.StatusOK:
		return row, nil
	}
	// A 404 has no stamp, but a list has.
	row, _, err = r.ListRow(ctx, model, id)
	return row, err
}

// observeFrom is Observe for a row that a batch may have read already. If not, reply is nil.
func (r Reader) observeFrom(ctx context.Context, model, id string, reply *rawReply) (Row, error) {
	if reply == nil {
		return r.Observe(ctx, model, id)
	}
	return reply.row(id), nil
}

// hasMoved reports whether a row has changed since it was observed. listed is a batch's answer to listOf, or nil.
func (r Reader) hasMoved(ctx context.Context, model string, seen Row, listed *rawPage) (bool, error) {
	// A list can give the row's own stamp, where a read may give only the log's head.
	now, ownStamp, err := r.listRowFrom(ctx, model, seen.ID, listed)
	if err == nil && now.Data == nil { // lists may leave out archived rows
		now, err = r.Observe(ctx, model, seen.ID)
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
	var was, is map[string]any
	_, _ = codec.Unmarshal(seen.Data, &was), codec.Unmarshal(now.Data, &is) // a missing row stays nil
	return !reflect.DeepEqual(was, is), nil
}

// listRowFrom is ListRow for a row that a batch may have listed already. If not, page is nil.
func (r Reader) listRowFrom(ctx context.Context, model, id string, page *rawPage) (row Row, ownStamp bool, err error) {
	if page == nil {
		return r.ListRow(ctx, model, id)
	}
	return rowInPage(page, id)
}

func rowInPage(page *rawPage, id string) (row Row, ownStamp bool, err error) {
	row = Row{ID: id, Stamp: page.Stamp}
	if len(page.Data) == 0 {
		return row, false, nil
	}
	var listed struct {
		ID string `json:"id"`
	}
	row.Data = page.Data[0]
	if codec.Unmarshal(row.Data, &listed) != nil || listed.ID != id {
		return Row{}, false, errors.New("ablo: the server ignored a filter on the row id")
	}
	ownStamp = len(page.Evidence) > 0 && page.Evidence[0].ID == id
	if ownStamp {
		row.Stamp = page.Evidence[0].Stamp
	}
	return row, ownStamp, nil
}

// InChunks runs work on a few chunks at a time, up to the first failure.
func InChunks[E any](ctx context.Context, all []E, size, inFlight int, work func(context.Context, []E) error) error {
	group, ctx := relay.WithContext(ctx)
	group.SetLimit(inFlight)
	for chunk := range slices.Chunk(all, size) {
		if ended := pipeline.ContextError(ctx); ended != nil {
			return cmp.Or(group.Wait(), refusal.Prefixed(ended))
		}
		group.Go(func() error { return work(ctx, chunk) })
	}
	return group.Wait()
}

// ObserveAll fills in rows, of which only the model and id are known.
func (r Reader) ObserveAll(ctx context.Context, rows []*Target) error {
	return batchRows(ctx, r, rows, readOf, answersRead, func(ctx context.Context, row *Target, reply *rawReply) (err error) {
		row.Row, err = r.observeFrom(ctx, row.Model, row.ID, reply)
		return err
	})
}

func inParallel(ctx context.Context, rows []*Target, do func(context.Context, *Target) error) error {
	return InChunks(ctx, rows, 1, 16, func(ctx context.Context, one []*Target) error { return do(ctx, one[0]) })
}

// FirstMoved returns one of rows that has changed since it was observed, or nil.
func (r Reader) FirstMoved(ctx context.Context, rows []*Target) (*Target, error) {
	var first atomic.Pointer[Target]
	err := batchRows(ctx, r, rows, listOf, answersList, func(ctx context.Context, row *Target, listed *rawPage) error {
		moved, err := r.hasMoved(ctx, row.Model, row.Row, listed)
		if moved {
			first.CompareAndSwap(nil, row)
		}
		return err
	})
	return first.Load(), err
}

// ListRow finds a row by a list. Its stamp is the log's head, unless ownStamp.
func (r Reader) ListRow(ctx context.Context, model, id string) (row Row, ownStamp bool, err error) {
	page, err := r.list(ctx, model, whereID(id))
	if err != nil {
		return Row{ID: id}, false, err
	}
	return rowInPage(&page, id)
}

// HasNull reports whether any row has a null in the field. The server refuses a field that the model lacks.
func (r Reader) HasNull(ctx context.Context, model, field string) (bool, error) {
	where, _ := json.Marshal([][]any{{field, "IS", nil}}) // text always encodes
	page, err := r.list(ctx, model, string(where))
	return len(page.Data) > 0, err
}

func (r Reader) list(ctx context.Context, model, where string) (rawPage, error) {
	req := pipeline.Built(api.NewListModelRowsRequest(r.Pipe.Server(), model, &api.ListModelRowsParams{Where: &where}))
	page, _, err := pipeline.Fetch(ctx, r.Pipe, req, &r.Options, func(p *rawPage) bool { return p.Data != nil })
	return page, err
}

// listOf is ListRow's request as a part of a batch.
func listOf(model, id string) api.BatchedRead {
	return api.BatchedRead{Kind: api.BatchedReadKindList, Model: model, Query: &map[string]string{"where": whereID(id)}}
}

func whereID(id string) string {
	where, _ := json.Marshal([][]string{{"id", id}}) // text always encodes
	return string(where)
}
