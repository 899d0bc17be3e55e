package ablo

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/paging"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// anyView is a [View] without its type parameter, so that it is compiled once and not for each T.
type anyView struct {
	model *anyModel
	keep  func(row any) bool
}

func (v anyView) list(ctx context.Context, q Query, opts []CallOption) (Page[any], error) {
	var all Page[any]
	var misfits []error
	first := true
	for listed, err := range v.pages(ctx, q, opts, false) {
		if err != nil {
			return Page[any]{}, err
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

func (v anyView) eachRow(ctx context.Context, q Query, opts []CallOption, yield func(anyRow, error) bool) {
	for page, err := range v.pages(ctx, q, opts, true) {
		if err != nil {
			yield(anyRow{}, err)
			return
		}
		for _, row := range page.Rows {
			if !yield(row, page.misfits[row.ID]) {
				return
			}
		}
	}
}

func (v anyView) eachPage(ctx context.Context, q Query, opts []CallOption, yield func(Page[any], error) bool) {
	for listed, err := range v.pages(ctx, q, opts, true) {
		page, unfit := listed.fitting()
		if !yield(page, cmp.Or(err, unfit)) {
			return
		}
	}
}

func (v anyView) pages(ctx context.Context, q Query, opts []CallOption, readAhead bool) iter.Seq2[listedPage, error] {
	return func(yield func(listedPage, error) bool) {
		params, err := q.params()
		err = cmp.Or(err, v.model.checkOrder(q.OrderBy))
		err = cmp.Or(err, v.model.shape.CheckSpelling(q.OrderBy))
		for _, clause := range q.Where {
			err = cmp.Or(err, v.model.checkClause(clause))
		}
		if err != nil {
			yield(listedPage{}, refusal.Invalid(err))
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
		paging.PagesAhead(ctx, q.Cursor, func(ctx context.Context, cursor string) func() (listedPage, paging.Link, error) {
			size := cmp.Or(q.PageSize, defaultPageSize)
			if left.limited && v.keep == nil && left.take < size-left.skip {
				size = left.skip + left.take
			}
			params.Cursor, params.Limit = optional(cursor), new(int64(size))
			page, err := v.model.page(ctx, &params, &o)
			// The caller's filter and Response are touched only on the loop's goroutine.
			return func() (listedPage, paging.Link, error) {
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
func (v anyView) narrow(page listedPage, left *window) listedPage {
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
