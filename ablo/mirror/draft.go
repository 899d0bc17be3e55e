package mirror

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

// draft holds the rows that have changed and are not shown yet.
type draft[T any] struct {
	rows     map[string]drafted[T]
	position int64
	asOf     time.Time
	// readThrough is the highest log position that a read of its rows reflects.
	readThrough int64
	// overtaken is set when a row that was read has a change above position and up to readThrough.
	overtaken bool
}

// drafted is what is known of a row. Its zero value is a row that is not in the mirror.
type drafted[T any] struct {
	stored[T]
	present, needsRead bool
	misfit             error
	// readAt is a log position through which the read of this row has every change, or 0 if it was not read.
	readAt int64
}

func newDraft[T any]() *draft[T] { return &draft[T]{rows: map[string]drafted[T]{}} }

// absorb returns one draft with the changes of both.
func (d *draft[T]) absorb(later *draft[T]) *draft[T] {
	maps.Copy(d.rows, later.rows)
	for id, row := range d.rows {
		row.readAt = 0 // the feed has now passed the moment of the read
		d.rows[id] = row
	}
	return &draft[T]{rows: d.rows}
}

func (d *draft[T]) unread() (ids []string) {
	for id, row := range d.rows {
		if row.needsRead {
			ids = append(ids, id)
		}
	}
	return ids
}

// sizeOver returns how many rows there would be once the draft is laid over shown.
func (d *draft[T]) sizeOver(shown map[string]stored[T]) int {
	size := len(shown)
	for id, row := range d.rows {
		if _, had := shown[id]; had && !row.present {
			size--
		} else if !had && row.present {
			size++
		}
	}
	return size
}

// latest returns a row with every change so far, shown or not.
func (f *follower[T]) latest(id string) drafted[T] {
	if row, ok := f.open.rows[id]; ok {
		return row
	}
	if f.held != nil {
		if row, ok := f.held.rows[id]; ok {
			row.readAt = 0
			return row
		}
	}
	row, present := f.mirror.rows[id]
	return drafted[T]{stored: row, present: present, misfit: f.mirror.misfits[id]}
}

func (f *follower[T]) apply(ctx context.Context, change ablo.Change) error {
	if change.Op == ablo.ChangeGroupAdded || change.Op == ablo.ChangeGroupRemoved {
		return errScopeChanged
	}
	event, ours, err := f.raw.Event(ctx, change)
	if err != nil {
		return err
	}
	if f.held != nil && change.Position > f.held.readThrough {
		if err := f.settleHeld(); err != nil {
			return err
		}
	}
	f.position = change.Position
	if !ours {
		return nil
	}
	if f.held != nil {
		readAt := f.held.rows[change.RowID].readAt
		f.held.overtaken = f.held.overtaken || readAt > 0
		if change.Position <= readAt {
			return nil // the row that was read has this change
		}
	}
	before := f.latest(change.RowID)
	after := f.changed(ctx, before, event)
	if before.isKnown() || after.isKnown() {
		f.open.rows[change.RowID] = after
	}
	return nil
}

// isKnown is false for a row that has nothing to do with the mirror.
func (d drafted[T]) isKnown() bool { return d.present || d.needsRead || d.misfit != nil }

// changed returns a row as an event leaves it.
func (f *follower[T]) changed(ctx context.Context, row drafted[T], event ablo.Event[json.RawMessage]) drafted[T] {
	unread := drafted[T]{needsRead: true}
	switch {
	case event.Op == ablo.ChangeDelete:
		return drafted[T]{}
	case event.After == nil, event.Op != ablo.ChangeCreate && event.Op != ablo.ChangeUpdate:
		return unread
	}
	verdict := f.config.query.TestUpdate(*event.After)
	if event.Op == ablo.ChangeCreate {
		verdict = f.config.query.TestRow(*event.After)
	}
	switch {
	case verdict == ablo.NoMatch:
		return drafted[T]{}
	case verdict == ablo.Match && event.Op == ablo.ChangeCreate, !row.present && f.isWholeMatch(*event.After):
		return f.decode(ctx, ablo.Row[json.RawMessage]{ID: event.RowID, Data: *event.After, Stamp: event.Position})
	case verdict == ablo.Unaffected && !row.isKnown() && len(f.config.query.Where) > 0:
		return row
	case verdict == ablo.AskServer || !row.present:
		return unread
	}
	if err := (ablo.Event[T]{Change: event.Change}).Merge(&row.data); err != nil {
		return unread // the read tells whether the row as a whole fits
	}
	row.stamp = max(row.stamp, event.Position)
	return row
}

// isWholeMatch reports whether an update alone shows that its row matches, and holds all that T reads of it.
// An entry may hold the whole row or only what was written, so a field that it lacks is unknown.
func (f *follower[T]) isWholeMatch(written json.RawMessage) bool {
	for _, clause := range f.config.query.Where {
		if (ablo.Query{Where: []ablo.Clause{clause}}).TestUpdate(written) != ablo.Match {
			return false
		}
	}
	return f.shape.Covers(written)
}

func (f *follower[T]) decode(ctx context.Context, row ablo.Row[json.RawMessage]) drafted[T] {
	asCreated := ablo.Change{Op: ablo.ChangeCreate, Model: f.raw.Name(), RowID: row.ID, Data: row.Data}
	event, _, err := f.mirror.model.Event(ctx, asCreated)
	if misfit, ok := errors.AsType[*ablo.RowError](err); ok {
		return drafted[T]{misfit: misfit}
	}
	if event.After == nil {
		return drafted[T]{misfit: &ablo.RowError{Model: f.raw.Name(), ID: row.ID, Err: errors.Join(ablo.ErrNoData, err)}}
	}
	return drafted[T]{stored: stored[T]{*event.After, row.Stamp}, present: true}
}
