package mirror

import (
	"cmp"
	"context"
	"iter"
	"reflect"
	"slices"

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
}

// backlog holds what one loop over Changes has not taken yet: at most one change for each row.
type backlog[T any] struct{ byID map[string]Change[T] }

// Changes yields each row as Added, and then the changes as they come. If the
// loop is slow, several changes to a row become one. It ends with an error when
// ctx ends or the mirror stops.
func (m *Mirror[T]) Changes(ctx context.Context) iter.Seq2[Change[T], error] {
	return func(yield func(Change[T], error) bool) {
		b := &backlog[T]{map[string]Change[T]{}}
		m.update(func() {
			for id, row := range m.rows {
				b.add(Added, row.row(id))
			}
			m.readers[b] = true
		})
		defer m.update(func() { delete(m.readers, b) })
		for {
			err := m.await(ctx, func() bool { return len(b.byID) > 0 && ctx.Err() == nil })
			if err != nil {
				yield(Change[T]{}, err)
				return
			}
			for _, change := range m.take(b) {
				change.Row = m.detach(change.Row)
				if !yield(change, nil) {
					return
				}
			}
		}
	}
}

func (m *Mirror[T]) take(b *backlog[T]) (changes []Change[T]) {
	m.mu.Lock()
	byID := b.byID
	b.byID = map[string]Change[T]{}
	m.mu.Unlock()
	for _, change := range byID {
		changes = append(changes, change)
	}
	slices.SortFunc(changes, func(a, b Change[T]) int {
		return cmp.Or(cmp.Compare(a.Row.Stamp, b.Row.Stamp), cmp.Compare(a.Row.ID, b.Row.ID))
	})
	return changes
}

func (b *backlog[T]) add(kind Kind, row ablo.Row[T]) {
	switch earlier := b.byID[row.ID].Kind; {
	case earlier == Added && kind == Removed:
		delete(b.byID, row.ID)
		return
	case earlier == Added:
		kind = Added
	case earlier == Removed:
		kind = Updated
	}
	b.byID[row.ID] = Change[T]{kind, row}
}

// put shows a drafted row, and tells the readers. The caller holds the lock.
func (m *Mirror[T]) put(id string, row drafted[T]) {
	delete(m.misfits, id)
	if row.misfit != nil {
		m.misfits[id] = row.misfit
	}
	old, had := m.rows[id]
	if row.present {
		m.rows[id] = row.stored
	} else {
		delete(m.rows, id)
	}
	for b := range m.readers {
		switch {
		case had && !row.present:
			b.add(Removed, old.row(id))
		case !had && row.present:
			b.add(Added, row.row(id))
		case had && !reflect.DeepEqual(old.data, row.data):
			b.add(Updated, row.row(id))
		}
	}
}
