// Package paging turns a cursor-paged route into range iterators.
package paging

import (
	"context"
	"errors"
	"iter"

	"github.com/surewrite/surewrite/internal/relay"
)

// Link says how a list goes on after a page.
type Link struct {
	Next string // the cursor of the following page
	More bool
	// Ahead asks for the following page to be read while this one is in use.
	Ahead bool
}

// Fetch reads the page at cursor.
type Fetch[P any] func(ctx context.Context, cursor string) (P, Link, error)

// Pages yields each page from cursor on, empty ones too. Nothing is fetched
// before the first range, and an error is yielded once and ends the loop.
func Pages[P any](ctx context.Context, cursor string, fetch Fetch[P]) iter.Seq2[P, error] {
	return PagesAhead(ctx, cursor, func(ctx context.Context, cursor string) func() (P, Link, error) {
		page, link, err := fetch(ctx, cursor)
		return func() (P, Link, error) { return page, link, err }
	})
}

// PagesAhead is [Pages] for a list that may be read one page ahead. fetch may
// then run on another goroutine; the function that it returns always runs on
// the loop's, before the next fetch begins. Leaving the loop cancels the read.
func PagesAhead[P any](ctx context.Context, cursor string, fetch func(context.Context, string) func() (P, Link, error)) iter.Seq2[P, error] {
	return func(yield func(P, error) bool) {
		var (
			none  P
			ahead *prefetch[func() (P, Link, error)]
		)
		defer func() { ahead.abandon() }()
		trail := trail{mark: cursor, stride: 1}
		for cursor := cursor; ; {
			var finish func() (P, Link, error)
			if ahead == nil {
				finish = fetch(ctx, cursor)
			} else {
				finish, ahead = ahead.await(), nil
			}
			page, link, err := finish()
			if err != nil {
				yield(none, err)
				return
			}
			if link.More {
				err = trail.step(cursor, link.Next)
				if err == nil && link.Ahead {
					ahead = start(ctx, func(ctx context.Context) func() (P, Link, error) { return fetch(ctx, link.Next) })
				}
			}
			if !yield(page, nil) || !link.More {
				return
			}
			if err != nil {
				yield(none, err)
				return
			}
			cursor = link.Next
		}
	}
}

// Items yields the items of each page in turn.
func Items[P, T any](pages iter.Seq2[P, error], items func(P) []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page, err := range pages {
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range items(page) {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}

// trail finds a cycle of cursors in constant memory, by Brent's method: it compares
// each cursor with mark, and moves mark forward after 1, 2, 4, … steps.
type trail struct {
	mark          string
	steps, stride int
}

func (t *trail) step(from, to string) error {
	switch to {
	case "":
		return errors.New("the list is incomplete: the server reported more but gave no cursor")
	case from, t.mark:
		return errors.New("the list is incomplete: the server repeated a cursor")
	}
	t.steps++
	if t.steps == t.stride {
		*t = trail{mark: to, stride: 2 * t.stride}
	}
	return nil
}

// prefetch is a read that runs while the loop is busy.
type prefetch[R any] struct {
	cancel   context.CancelFunc
	done     chan struct{}
	result   R
	panicked error
}

func start[R any](ctx context.Context, read func(context.Context) R) *prefetch[R] {
	ctx, cancel := context.WithCancel(ctx)
	p := &prefetch[R]{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		defer cancel()
		// The user's UnmarshalJSON runs here, and its panic belongs to the loop.
		p.panicked = relay.Catch(func() error {
			p.result = read(ctx)
			return nil
		})
	}()
	return p
}

func (p *prefetch[R]) await() R {
	<-p.done
	relay.Raise(p.panicked)
	return p.result
}

// abandon cancels the read, if there is one, and waits until it has stopped.
// Its panic is dropped with its result, since the loop never asked for that page.
func (p *prefetch[R]) abandon() {
	if p != nil {
		p.cancel()
		<-p.done
	}
}
