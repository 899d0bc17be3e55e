package ablo

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/paging"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Page is one stretch of a list.
type Page[T any] struct {
	Rows []Row[T]
	// NextCursor goes into Query.Cursor to read on, if HasMore is true. A page
	// that Query.Limit cut short has neither: it ends the list.
	NextCursor string
	HasMore    bool
	// Stamp is the log position at which the page was read.
	Stamp int64
}

// List reads one page. With q.Offset or q.Limit it reads as many as those
// need, and returns their rows as one page with the first one's Stamp.
func (m *Model[T]) List(ctx context.Context, q Query, opts ...CallOption) (Page[T], error) {
	return m.Filter(nil).List(ctx, q, opts...)
}

// All ranges over every row of q, page after page. Nothing is sent before the
// loop starts. A failure is yielded once and ends the loop, so a loop that met
// no error saw the whole list.
func (m *Model[T]) All(ctx context.Context, q Query, opts ...CallOption) iter.Seq2[Row[T], error] {
	return m.Filter(nil).All(ctx, q, opts...)
}

// Pages is [Model.All] a page at a time. Save a page's NextCursor to resume later.
func (m *Model[T]) Pages(ctx context.Context, q Query, opts ...CallOption) iter.Seq2[Page[T], error] {
	return m.Filter(nil).Pages(ctx, q, opts...)
}

// Filter returns the rows that keep accepts. It runs in this process, before
// Query.Offset and Query.Limit, so prefer Query.Where for what that can express.
func (m *Model[T]) Filter(keep func(T) bool) View[T] { return View[T]{m, keep} }

// View is a model's rows behind a filter. See [Model.Filter].
type View[T any] struct {
	model *Model[T]
	keep  func(T) bool
}

// List is [Model.List] for the rows in the view.
func (v View[T]) List(ctx context.Context, q Query, opts ...CallOption) (Page[T], error) {
	var all Page[T]
	first := true
	for page, err := range v.Pages(ctx, q, opts...) {
		if err != nil {
			return Page[T]{}, err
		}
		if !first {
			page.Rows, page.Stamp = append(all.Rows, page.Rows...), all.Stamp
		}
		all, first = page, false
		if q.Limit == 0 && (q.Offset == 0 || len(all.Rows) > 0) {
			break
		}
	}
	return all, nil
}

// All is [Model.All] for the rows in the view.
func (v View[T]) All(ctx context.Context, q Query, opts ...CallOption) iter.Seq2[Row[T], error] {
	return paging.Items(v.Pages(ctx, q, opts...), func(page Page[T]) []Row[T] { return page.Rows })
}

// Pages is [Model.Pages] for the rows in the view.
func (v View[T]) Pages(ctx context.Context, q Query, opts ...CallOption) iter.Seq2[Page[T], error] {
	return func(yield func(Page[T], error) bool) {
		params, err := q.params()
		if err != nil {
			yield(Page[T]{}, prefixed(err))
			return
		}
		o, left := collect(opts), window{skip: q.Offset, take: q.Limit, limited: q.Limit > 0}
		paging.Pages(ctx, q.Cursor, func(ctx context.Context, cursor string) (Page[T], paging.Link, error) {
			size := cmp.Or(q.PageSize, defaultPageSize)
			if left.limited && v.keep == nil && left.take < size-left.skip {
				size = left.skip + left.take
			}
			params.Cursor, params.Limit = optional(cursor), new(int64(size))
			page, err := v.model.page(ctx, &params, &o)
			if v.keep != nil {
				page.Rows = slices.DeleteFunc(page.Rows, func(row Row[T]) bool { return !v.keep(row.Data) })
			}
			from, to := left.advance(len(page.Rows))
			if to < len(page.Rows) {
				page.NextCursor, page.HasMore = "", false // the server's cursor would skip the rows cut off
			}
			page.Rows = page.Rows[from:to]
			return page, paging.Link{Next: page.NextCursor, More: page.HasMore && !left.full()}, err
		})(yield)
	}
}

// window is what remains of a query's offset and limit.
type window struct {
	skip, take int
	limited    bool
}

// advance returns which of the next n rows are inside the window.
func (w *window) advance(n int) (from, to int) {
	from, to = min(w.skip, n), n
	w.skip -= from
	if w.limited {
		to = from + min(w.take, n-from)
		w.take -= to - from
	}
	return from, to
}

func (w *window) full() bool { return w.limited && w.take == 0 }

// pageReply decodes the rows straight into the caller's type.
type pageReply[T any] struct {
	api.ModelPage
	Data    []T   `json:"data"`
	HasMore *bool `json:"has_more"`
}

func (m *Model[T]) page(ctx context.Context, params *api.ListModelRowsParams, o *options) (page Page[T], err error) {
	req := m.onModel(built(api.NewListModelRowsRequest(m.client.pipe.Server(), m.name, params)))
	_, err = m.client.pipe.Send(ctx, pipeline.Call{Request: req, Options: o.Options, Accept: func(reply pipeline.Reply) (err error) {
		page, err = m.decodePage(reply.Body)
		return err
	}})
	return page, err
}

func (m *Model[T]) decodePage(body []byte) (Page[T], error) {
	var reply pageReply[T]
	if err := codec.Unmarshal(body, &reply); err != nil {
		return Page[T]{}, err
	}
	if reply.Data == nil || reply.HasMore == nil {
		return Page[T]{}, pipeline.ErrMalformed
	}
	if *reply.HasMore && reply.NextCursor == "" {
		return Page[T]{}, errors.New("it reports more rows but has no cursor")
	}
	rows, lacksIDs := make([]Row[T], len(reply.Data)), false
	for i := range rows {
		rows[i] = Row[T]{ID: m.idOf(&reply.Data[i]), Data: reply.Data[i], Stamp: reply.Stamp}
		lacksIDs = lacksIDs || rows[i].ID == ""
	}
	if lacksIDs {
		if err := fillIDs(rows, body); err != nil {
			return Page[T]{}, err
		}
	}
	fillStamps(rows, reply.Evidence)
	return Page[T]{Rows: rows, NextCursor: reply.NextCursor, HasMore: *reply.HasMore, Stamp: reply.Stamp}, nil
}

// fillIDs reads the ids again for a T that does not keep them.
func fillIDs[T any](rows []Row[T], body []byte) error {
	var ids struct {
		Data []struct {
			ID string `json:"id"`
		} `json:"data"`
	}
	if err := codec.Unmarshal(body, &ids); err != nil {
		return err
	}
	for i := range rows {
		if i >= len(ids.Data) || ids.Data[i].ID == "" {
			return errors.New("a row has no id")
		}
		rows[i].ID = ids.Data[i].ID
	}
	return nil
}

// fillStamps gives each row its own stamp, where the server sent one.
func fillStamps[T any](rows []Row[T], evidence []api.RowEvidence) {
	if len(evidence) == 0 {
		return
	}
	var byID map[string]int64 // needed only if the evidence is in another order
	for i := range rows {
		if i < len(evidence) && evidence[i].ID == rows[i].ID {
			rows[i].Stamp = evidence[i].Stamp
			continue
		}
		if byID == nil {
			byID = make(map[string]int64, len(evidence))
			for _, e := range evidence {
				byID[e.ID] = e.Stamp
			}
		}
		if stamp, ok := byID[rows[i].ID]; ok {
			rows[i].Stamp = stamp
		}
	}
}
