package ablo

import (
	"context"
	"iter"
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
	return typedPage[T](anyView{model: m.core}.list(ctx, q, opts))
}

// All ranges over every row of q, page after page. Nothing is sent before the
// loop starts. A row that does not fit T is yielded as a [*RowError], and the
// loop may go on. Any other failure is yielded once and ends the loop. From the
// second page on, the next page is read while the loop works.
//
// Leaving the loop cancels that read, but Ablo may already have billed it. A row that does not fit
// counts towards Offset and Limit, except behind a [Model.Filter], which cannot judge it.
func (m *Model[T]) All(ctx context.Context, q Query, opts ...CallOption) iter.Seq2[Row[T], error] {
	return allRows[T](ctx, anyView{model: m.core}, q, opts)
}

// Pages is [Model.All] a page at a time. Save a page's NextCursor to resume later.
// A page with rows that do not fit T comes as from [Model.List], and the loop may go on.
func (m *Model[T]) Pages(ctx context.Context, q Query, opts ...CallOption) iter.Seq2[Page[T], error] {
	return allPages[T](ctx, anyView{model: m.core}, q, opts)
}

// Filter returns the rows that keep accepts. It runs in this process, before
// Query.Offset and Query.Limit, so prefer Query.Where for what that can express.
func (m *Model[T]) Filter(keep func(T) bool) View[T] {
	view := anyView{model: m.core}
	if keep != nil {
		view.keep = func(row any) bool { return keep(*row.(*T)) }
	}
	return View[T]{view}
}

// View is a model's rows behind a filter. See [Model.Filter].
type View[T any] struct{ core anyView }

// List is [Model.List] for the rows in the view.
func (v View[T]) List(ctx context.Context, q Query, opts ...CallOption) (Page[T], error) {
	return typedPage[T](v.core.list(ctx, q, opts))
}

// All is [Model.All] for the rows in the view.
func (v View[T]) All(ctx context.Context, q Query, opts ...CallOption) iter.Seq2[Row[T], error] {
	return allRows[T](ctx, v.core, q, opts)
}

// Pages is [Model.Pages] for the rows in the view.
func (v View[T]) Pages(ctx context.Context, q Query, opts ...CallOption) iter.Seq2[Page[T], error] {
	return allPages[T](ctx, v.core, q, opts)
}

// Inlining would compile the functions below, and their closures, once more for each method that calls them.

//go:noinline
func typedPage[T any](page Page[any], err error) (Page[T], error) {
	return Page[T]{typedRows[T](page.Rows), page.NextCursor, page.HasMore, page.Stamp}, err
}

//go:noinline
func allRows[T any](ctx context.Context, v anyView, q Query, opts []CallOption) iter.Seq2[Row[T], error] {
	return func(yield func(Row[T], error) bool) {
		v.eachRow(ctx, q, opts, func(row anyRow, err error) bool { return yield(typedRow[T](row, err)) })
	}
}

//go:noinline
func allPages[T any](ctx context.Context, v anyView, q Query, opts []CallOption) iter.Seq2[Page[T], error] {
	return func(yield func(Page[T], error) bool) {
		v.eachPage(ctx, q, opts, func(page Page[any], err error) bool { return yield(typedPage[T](page, err)) })
	}
}
