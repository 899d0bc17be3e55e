package ablo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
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
// need, and returns their rows as one page with the first one's Stamp. Rows that
// do not fit T are left out, and the error beside the page has a [*RowError] for each.
func (m *Model[T]) List(ctx context.Context, q Query, opts ...CallOption) (Page[T], error) {
	return m.Filter(nil).List(ctx, q, opts...)
}

// All ranges over every row of q, page after page. Nothing is sent before the
// loop starts. A row that does not fit T is yielded as a [*RowError], and the
// loop may go on. Any other failure is yielded once and ends the loop. From the
// second page on, the next page is read while the loop works.
func (m *Model[T]) All(ctx context.Context, q Query, opts ...CallOption) iter.Seq2[Row[T], error] {
	return m.Filter(nil).All(ctx, q, opts...)
}

// Pages is [Model.All] a page at a time. Save a page's NextCursor to resume later.
// A page with rows that do not fit T comes as from [Model.List], and the loop may go on.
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
	var misfits []error
	first := true
	for listed, err := range v.pages(ctx, q, opts, false) {
		if err != nil {
			return Page[T]{}, err
		}
		done := q.Limit == 0 && (q.Offset == 0 || len(listed.Rows) > 0)
		page, unfit := listed.fitting()
		if !first {
			page.Rows, page.Stamp = append(all.Rows, page.Rows...), all.Stamp
		}
		all, misfits, first = page, append(misfits, unfit), false
		if done {
			break
		}
	}
	return all, errors.Join(misfits...)
}

// All is [Model.All] for the rows in the view.
func (v View[T]) All(ctx context.Context, q Query, opts ...CallOption) iter.Seq2[Row[T], error] {
	return func(yield func(Row[T], error) bool) {
		for page, err := range v.pages(ctx, q, opts, true) {
			if err != nil {
				yield(Row[T]{}, err)
				return
			}
			for _, row := range page.Rows {
				if !yield(row, page.misfits[row.ID]) {
					return
				}
			}
		}
	}
}

// Pages is [Model.Pages] for the rows in the view.
func (v View[T]) Pages(ctx context.Context, q Query, opts ...CallOption) iter.Seq2[Page[T], error] {
	return func(yield func(Page[T], error) bool) {
		for listed, err := range v.pages(ctx, q, opts, true) {
			page, unfit := listed.fitting()
			if !yield(page, cmp.Or(err, unfit)) {
				return
			}
		}
	}
}

func (v View[T]) pages(ctx context.Context, q Query, opts []CallOption, readAhead bool) iter.Seq2[listedPage[T], error] {
	return func(yield func(listedPage[T], error) bool) {
		params, err := q.params()
		err = cmp.Or(err, v.model.shape.CheckSpelling(q.OrderBy))
		for _, clause := range q.Where {
			err = cmp.Or(err, v.model.checkClause(clause))
		}
		if err != nil {
			yield(listedPage[T]{}, invalid(err))
			return
		}
		var (
			o       = collect(opts)
			capture = o.Capture
			left    = window{skip: q.Offset, take: q.Limit, limited: q.Limit > 0}
			// Reads are billed, so reading ahead waits until the loop has taken rows and come back for more.
			keen bool
			sent pipeline.Result
		)
		o.Capture = func(result pipeline.Result) { sent = result }
		paging.PagesAhead(ctx, q.Cursor, func(ctx context.Context, cursor string) func() (listedPage[T], paging.Link, error) {
			size := cmp.Or(q.PageSize, defaultPageSize)
			if left.limited && v.keep == nil && left.take < size-left.skip {
				size = left.skip + left.take
			}
			params.Cursor, params.Limit = optional(cursor), new(int64(size))
			page, err := v.model.page(ctx, &params, &o)
			// The caller's filter and Response are touched only on the loop's goroutine.
			return func() (listedPage[T], paging.Link, error) {
				if capture != nil {
					capture(sent)
				}
				page = v.narrow(page, &left)
				link := paging.Link{Next: page.NextCursor, More: page.HasMore && !left.full(), Ahead: keen}
				keen = keen || readAhead && len(page.Rows) > 0
				return page, link, err
			}
		})(yield)
	}
}

// narrow keeps the rows of page that pass the filter and fall in the window.
// The filter cannot judge a misfit, so behind one a misfit is reported and not counted.
func (v View[T]) narrow(page listedPage[T], left *window) listedPage[T] {
	if v.keep == nil && left.skip == 0 && !left.limited {
		return page
	}
	rows := page.Rows
	page.Rows = rows[:0]
	for _, row := range rows {
		unjudged := v.keep != nil && page.misfits[row.ID] != nil
		if v.keep != nil && !unjudged && !v.keep(row.Data) {
			continue
		}
		if left.full() {
			page.NextCursor, page.HasMore = "", false // the server's cursor would skip the rows cut off
			break
		}
		if unjudged || left.admit() {
			page.Rows = append(page.Rows, row)
		}
	}
	return page
}

// window is what remains of a query's offset and limit.
type window struct {
	skip, take int
	limited    bool
}

// admit counts the next row, and reports whether it is past the offset.
func (w *window) admit() bool {
	if w.skip > 0 {
		w.skip--
		return false
	}
	w.take--
	return true
}

func (w *window) full() bool { return w.limited && w.take == 0 }

// pageReply decodes the rows straight into the caller's type.
type pageReply[T any] struct {
	api.ModelPage
	Data    []T   `json:"data"`
	HasMore *bool `json:"has_more"`
}

// listedPage is a page whose Rows still hold a place, with an ID and a Stamp, for each row that does not fit T.
type listedPage[T any] struct {
	Page[T]
	misfits map[string]error // by row id
}

// fitting returns the page without its misfits, and their errors.
func (p listedPage[T]) fitting() (Page[T], error) {
	if len(p.misfits) == 0 {
		return p.Page, nil
	}
	var errs []error
	p.Rows = slices.DeleteFunc(p.Rows, func(row Row[T]) bool {
		errs = append(errs, p.misfits[row.ID])
		return p.misfits[row.ID] != nil
	})
	return p.Page, errors.Join(errs...)
}

func (m *Model[T]) page(ctx context.Context, params *api.ListModelRowsParams, o *options) (page listedPage[T], err error) {
	req := m.onModel(built(api.NewListModelRowsRequest(m.client.pipe.Server(), m.name, params)))
	_, err = m.client.pipe.Send(ctx, pipeline.Call{Request: req, Options: o.Options, Accept: func(reply pipeline.Reply) (err error) {
		if page.Page, err = decodePage(reply.Body, m.shape.ID); err != nil {
			page, err = m.decodeRowByRow(reply.Body)
		}
		return err
	}})
	return page, err
}

// decodeRowByRow reads a page that did not decode as a whole, so that one bad row hides no other.
func (m *Model[T]) decodeRowByRow(body []byte) (listedPage[T], error) {
	raw, err := decodePage(body, func(*json.RawMessage) string { return "" })
	page := listedPage[T]{Page[T]{make([]Row[T], len(raw.Rows)), raw.NextCursor, raw.HasMore, raw.Stamp}, map[string]error{}}
	for i, stored := range raw.Rows {
		row, unfit := m.decodeRow(stored)
		if unfit != nil {
			row, page.misfits[stored.ID] = Row[T]{ID: stored.ID, Stamp: stored.Stamp}, unfit
		}
		page.Rows[i] = row
	}
	return page, err
}

func decodePage[T any](body []byte, idOf func(*T) string) (Page[T], error) {
	var reply pageReply[T]
	if err := rowjson.Decode(body, &reply); err != nil {
		return Page[T]{}, err
	}
	if reply.Data == nil || reply.HasMore == nil {
		return Page[T]{}, fmt.Errorf(`%w: a page has "data" and "has_more"`, pipeline.ErrMalformed)
	}
	if *reply.HasMore && reply.NextCursor == "" {
		return Page[T]{}, errors.New("it reports more rows but has no cursor")
	}
	rows, lacksIDs := make([]Row[T], len(reply.Data)), false
	for i := range rows {
		rowjson.NilNulls(&reply.Data[i])
		rows[i] = Row[T]{ID: idOf(&reply.Data[i]), Data: reply.Data[i], Stamp: reply.Stamp}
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
