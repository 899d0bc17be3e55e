// Package mirror keeps a local copy of a model's rows up to date.
//
//	view, err := mirror.Start(ctx, tasks, mirror.Where(TaskFields.Status.Eq(TaskStatusTodo)))
//	if err != nil {
//		return err
//	}
//	row, ok := view.Get(id) // no request
//
// The copy moves from one state that the server had to another, so it never shows half a commit.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/internal/feed"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/ablo/internal/write"
)

// ErrTooManyRows means that more rows match than [MaxRows] allows. The mirror stops.
var ErrTooManyRows = errors.New("mirror: too many rows")

// Mirror is a copy of a model's rows. It is safe for concurrent use, and every row that it returns is the caller's own.
type Mirror[T any] struct {
	model  *ablo.Model[T]
	detach func(ablo.Row[T]) ablo.Row[T]

	// writing is held, before mu, to change the rows or the indexes. Its holder may read them without mu.
	writing sync.Mutex

	mu      sync.RWMutex
	indexes []anyIndex[T]
	rows    map[string]stored[T]
	misfits map[string]error
	status  Status
	// asOf is a time before which every change is reflected.
	asOf time.Time
	// moved is closed and replaced when the above change.
	moved   chan struct{}
	readers map[*backlog[T]]bool
}

// stored is a row without its id, which the map has.
type stored[T any] struct {
	data  T
	stamp int64
}

func (s stored[T]) row(id string) ablo.Row[T] {
	return ablo.Row[T]{ID: id, Data: s.data, Stamp: s.stamp}
}

// Status tells how current a mirror is.
type Status struct {
	// Position is a log position through which every change is reflected.
	Position int64
	// Behind is how old the rows may be: they reflect every change that was logged longer ago than this.
	// It grows in an outage and while changes come faster than they can be read. When all is quiet, it is the time since the last poll.
	Behind time.Duration
	// LastContact is when the mirror last moved on or was found to be current. In a quiet hour it stays recent.
	LastContact time.Time
	// LastError is the failure that the mirror is waiting out, or nil once it is current again.
	LastError error
	// Stopped is why the rows no longer change: the end of the context, or [ErrTooManyRows].
	Stopped error
	// Misfits has an [*ablo.RowError], by id, for each row that is left out since it does not fit T,
	// or left out of an [Index] whose function panicked.
	Misfits map[string]error
}

// Start lists the rows, and returns once they are loaded and current. The
// mirror then follows the log until ctx ends, and waits out any failure.
func Start[T any](ctx context.Context, model *ablo.Model[T], opts ...Option) (*Mirror[T], error) {
	config, err := configure(model.Client(), model.Name(), opts)
	if err != nil {
		return nil, err
	}
	m := &Mirror[T]{
		model: model, detach: detacher[T](), moved: make(chan struct{}),
		rows: map[string]stored[T]{}, misfits: map[string]error{}, readers: map[*backlog[T]]bool{},
	}
	f := &follower[T]{mirror: m, config: config, raw: model.Raw(), shape: rowjson.ShapeOf(reflect.TypeFor[T]())}
	err = f.list(ctx)
	if err != nil && !errors.Is(err, ablo.ErrLogRestored) {
		return nil, err
	}
	go f.run(ctx, err)
	if err := m.await(context.WithoutCancel(ctx), func() bool { return !m.asOf.IsZero() }); err != nil {
		return nil, err
	}
	return m, nil
}

// Get returns a row, and whether the mirror has it.
func (m *Mirror[T]) Get(id string) (ablo.Row[T], bool) {
	m.mu.RLock()
	row, ok := m.rows[id]
	m.mu.RUnlock()
	if !ok {
		return ablo.Row[T]{}, false
	}
	return m.detach(row.row(id)), true
}

// Len returns the number of rows.
func (m *Mirror[T]) Len() int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.rows)
}

// All ranges over the rows as they are when the loop starts, in no order.
func (m *Mirror[T]) All() iter.Seq[ablo.Row[T]] {
	return func(yield func(ablo.Row[T]) bool) {
		m.mu.RLock()
		rows := slices.Grow([]ablo.Row[T](nil), len(m.rows))
		for id, row := range m.rows {
			rows = append(rows, row.row(id))
		}
		m.mu.RUnlock()
		for _, row := range rows {
			if !yield(m.detach(row)) {
				return
			}
		}
	}
}

// Status returns how current the mirror is.
func (m *Mirror[T]) Status() Status {
	m.mu.RLock()
	defer m.mu.RUnlock()
	status := m.status
	status.Behind = time.Since(m.asOf)
	status.Misfits = maps.Clone(m.misfits)
	for _, index := range m.indexes {
		maps.Copy(status.Misfits, index.failed())
	}
	return status
}

// WaitFor returns once the mirror reflects a log position, such as a receipt's
// LastSyncID, and every change made before the call. A position past the end of
// the log, as when a restore undid the write, gives [ablo.ErrLogRestored].
//
// The write may be to any model. A write that [ablo.AcceptQueued] left queued has the position 0, for which
// WaitFor first waits until the queued writes of the mirror's own client are confirmed. WaitFor always waits for a poll that began after the
// call. To skip that wait, compare with [Status.Position].
func (m *Mirror[T]) WaitFor(ctx context.Context, position int64) error {
	if position == 0 {
		if err := write.AwaitQueued(ctx, feed.Log(m.model.Client().Log).Pipe()); err != nil {
			return fmt.Errorf("mirror: %w", err)
		}
	}
	// Reaching the position is not enough, because a restored log uses its positions again.
	if err := m.awaitCurrent(ctx); err != nil {
		return err
	}
	m.mu.RLock()
	reached := m.status.Position >= position
	m.mu.RUnlock()
	if reached {
		return nil
	}
	// The mirror never sees a change to another model. Once the log has passed it, being current is enough.
	page, err := m.model.Raw().List(ctx, ablo.Query{PageSize: 1})
	if err != nil {
		return fmt.Errorf("mirror: read the log's position: %w", err)
	}
	if page.Stamp < position {
		return fmt.Errorf("mirror: %w: position %d is past its end, at %d", ablo.ErrLogRestored, position, page.Stamp)
	}
	return m.awaitCurrent(ctx)
}

// awaitCurrent waits until the mirror reflects every change made before the call.
func (m *Mirror[T]) awaitCurrent(ctx context.Context) error {
	since := time.Now()
	return m.await(ctx, func() bool { return m.asOf.After(since) })
}

// await waits until done, which is called under the read lock, or until the mirror stops.
func (m *Mirror[T]) await(ctx context.Context, done func() bool) error {
	for {
		m.mu.RLock()
		finished, stopped, moved := done(), m.status.Stopped, m.moved
		m.mu.RUnlock()
		if finished {
			return nil
		}
		if stopped != nil {
			return stopped
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return fmt.Errorf("mirror: %w", context.Cause(ctx))
		}
	}
}

// update changes the mirror under its lock, and wakes all who wait.
func (m *Mirror[T]) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	close(m.moved)
	m.moved = make(chan struct{})
}
