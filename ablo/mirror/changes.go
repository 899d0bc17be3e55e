package mirror

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/surewrite/surewrite/ablo"
)

// Kind is what happened to a row of a mirror.
type Kind string

// The kinds of [Change].
const (
	Added   Kind = "added"
	Updated Kind = "updated"
	Removed Kind = "removed"
)

// Change is a row that entered a mirror, changed in it or left it. A removed Row is as it last was.
type Change[T any] struct {
	Kind Kind
	Row  ablo.Row[T]
	// Before is the row as the loop last had it, or as it was when ChangesFromNow was called. It is nil if there was none.
	Before *T
	// Misfit is an [*ablo.RowError] if the row was Removed because it no longer fits T. The server still has such a row.
	Misfit error
}

// backlog holds what one loop has not taken yet: at most one change for each row.
type backlog[T any] struct {
	byID map[string]Change[T]
	// readsRows is set while the caller may be reading rows from the mirror itself.
	// It must then hear that a row has left, even if it was never told that the row came.
	readsRows bool
}

// Changes yields each row as Added, and then the changes as they come. If the
// loop is slow, several changes to a row become one. It ends with an error when
// ctx ends or the mirror stops.
func (m *Mirror[T]) Changes(ctx context.Context) iter.Seq2[Change[T], error] {
	return func(yield func(Change[T], error) bool) {
		b := &backlog[T]{byID: map[string]Change[T]{}}
		m.update(func() {
			for id, row := range m.rows {
				b.add(Change[T]{Kind: Added, Row: row.row(id)})
			}
			m.readers[b] = true
		})
		m.deliver(ctx, b, yield)
	}
}

// ChangesFromNow is [Mirror.Changes] without the rows that are already there. It collects
// from the moment of the call, so call it, read the rows that you need, and then start
// the loop: no change is missed, though one may be in what you read already.
// The result serves one loop. It collects until that loop or ctx ends.
func (m *Mirror[T]) ChangesFromNow(ctx context.Context) iter.Seq2[Change[T], error] {
	b := &backlog[T]{byID: map[string]Change[T]{}, readsRows: true}
	m.update(func() { m.readers[b] = true })
	stop := context.AfterFunc(ctx, func() { m.forget(b) })
	var used atomic.Bool
	return func(yield func(Change[T], error) bool) {
		if used.Swap(true) {
			yield(Change[T]{}, fmt.Errorf("mirror: %w: a second loop would miss changes: call ChangesFromNow again", ablo.ErrInvalid))
			return
		}
		stop()
		m.deliver(ctx, b, yield)
	}
}

// deliver yields what gathers in b until the loop ends.
func (m *Mirror[T]) deliver(ctx context.Context, b *backlog[T], yield func(Change[T], error) bool) {
	defer m.forget(b)
	for {
		err := m.await(ctx, func() bool { return len(b.byID) > 0 && ctx.Err() == nil })
		if err != nil {
			yield(Change[T]{}, err)
			return
		}
		for _, change := range m.take(b) {
			change.Row = m.detach(change.Row)
			if change.Before != nil {
				change.Before = new(m.detach(ablo.Row[T]{Data: *change.Before}).Data)
			}
			if !yield(change, nil) {
				return
			}
		}
	}
}

func (m *Mirror[T]) forget(b *backlog[T]) { m.update(func() { delete(m.readers, b) }) }

func (m *Mirror[T]) take(b *backlog[T]) []Change[T] {
	m.mu.Lock()
	byID := b.byID
	b.byID, b.readsRows = map[string]Change[T]{}, false
	m.mu.Unlock()
	return slices.SortedFunc(maps.Values(byID), func(a, b Change[T]) int {
		return cmp.Or(cmp.Compare(a.Row.Stamp, b.Row.Stamp), cmp.Compare(a.Row.ID, b.Row.ID))
	})
}

// add joins a change to the one that is waiting for the same row, if any.
func (b *backlog[T]) add(change Change[T]) {
	if earlier, waiting := b.byID[change.Row.ID]; waiting {
		change.Before = earlier.Before
	}
	switch {
	case change.Kind == Removed && change.Before == nil && !b.readsRows:
		delete(b.byID, change.Row.ID)
		return
	case change.Kind == Removed:
	case change.Before == nil:
		change.Kind = Added
	default:
		change.Kind = Updated
	}
	b.byID[change.Row.ID] = change
}
