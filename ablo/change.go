package ablo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/feed"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
)

// ChangeOp is what happened in a [Change]. Newer servers may add kinds.
type ChangeOp = api.LogOp

// The kinds of change.
const (
	ChangeCreate  = api.LogOpCreate
	ChangeUpdate  = api.LogOpUpdate
	ChangeDelete  = api.LogOpDelete
	ChangeArchive = api.LogOpArchive
	// ChangeUnarchive is what the log calls "revive".
	ChangeUnarchive = api.LogOpRevive
	// ChangeVisible brings a row that has come into the key's scope.
	ChangeVisible = api.LogOpVisible
	// ChangeGroupAdded and ChangeGroupRemoved are about the key's sync groups, and not about a row.
	ChangeGroupAdded   = api.LogOpGroupAdded
	ChangeGroupRemoved = api.LogOpGroupRemoved
)

// Change is one entry of the log, of any model. [Model.Event] gives it a type.
type Change struct {
	// Position is the change's place in the log, on the same scale as a Stamp. Positions rise, and skip numbers.
	Position int64
	Op       ChangeOp
	// Model is spelled as the server sent it: the key or the typename, in any case.
	Model, RowID string
	// Data is the row after the change, or for an update perhaps only the fields
	// written. Previous is the same from before it. Each is nil if none was sent.
	Data, Previous json.RawMessage
	At             time.Time
	// Actor is "<kind>:<id>", or empty if it is not known.
	Actor string
	// Cursor goes into [AfterCursor] to go on after this change. It also identifies
	// the change, so that a restored log is noticed. Save it whole, as text.
	Cursor string
}

// Event is a [Change] to a row of one model.
type Event[T any] struct {
	Change
	// After is Data decoded, and Before is Previous. Each is nil if none was
	// sent, and After is for a delete. A field that an update left out is zero
	// here, so keep a copy of a row up to date with [Event.Merge].
	After, Before *T
}

// Event decodes a change if it is to a row of this model, and otherwise
// reports false. It reads the schema, once for the client, when the change
// names its model by more than another case. Data may be a JSON object, or a
// JSON string that holds one. Beside an error, the event still has its Change.
func (m *Model[T]) Event(ctx context.Context, change Change) (event Event[T], ours bool, err error) {
	decoded, ours, err := m.core.event(ctx, change)
	return typedEvent[T](decoded), ours, err
}

// anyEvent is an [Event] whose rows are each a *T, or nil, so that its code is compiled once and not for each T.
type anyEvent struct {
	change        Change
	after, before any
}

func typedEvent[T any](e anyEvent) Event[T] {
	event := Event[T]{Change: e.change}
	event.After, _ = e.after.(*T)
	event.Before, _ = e.before.(*T)
	return event
}

func (m *anyModel) event(ctx context.Context, change Change) (event anyEvent, ours bool, err error) {
	ours, err = feed.Change(change).OfModel(ctx, m.client.names, m.name)
	if err != nil {
		return anyEvent{change: change}, false, err
	}
	if !ours {
		return anyEvent{}, false, nil
	}
	event, err = m.decodeEvent(change)
	return event, err == nil, err
}

func (m *anyModel) decodeEvent(change Change) (event anyEvent, err error) {
	change.Data, change.Previous = feed.PlainData(change.Data), feed.PlainData(change.Previous)
	if change.Op == ChangeDelete {
		change.Data = nil
	}
	event.change = change
	event.after, err = m.decodeChanged(change.Data, change.RowID)
	if err == nil {
		event.before, err = m.decodeChanged(change.Previous, change.RowID)
	}
	if err != nil {
		return anyEvent{change: change}, change.fault(err)
	}
	return event, nil
}

func (c Change) fault(err error) error {
	return fmt.Errorf("%w (in change %d)", misfit(c.Model, c.RowID, err), c.Position)
}

func (m *anyModel) decodeChanged(data json.RawMessage, id string) (any, error) {
	if data == nil {
		return nil, nil
	}
	row := m.shape.New()
	return row, rowjson.Decode(rowjson.WithID(data, id, m.shape.Type()), row)
}

// ErrNoData from [Event.Merge] means that the server sent the change without its content. Read the row.
var ErrNoData = errors.New("the change came without its data")

// Merge brings row, your copy from before the event, up to date. An update
// replaces the top-level fields that it carries, null clears one, and the rest
// stay. A create replaces the whole row, and a delete zeroes it. Maps and
// slices that row shares with other values are not written to, and on an error row is unchanged.
func (e Event[T]) Merge(row *T) error { return mergeChange(&e.Change, row) }

func mergeChange(c *Change, row any) error {
	target := reflect.ValueOf(row).Elem()
	if c.Op == ChangeDelete {
		target.SetZero()
		return nil
	}
	data := rowjson.WithID(feed.PlainData(c.Data), c.RowID, target.Type())
	if data == nil {
		return fmt.Errorf("ablo: change %d to %q row %q: %w", c.Position, c.Model, c.RowID, ErrNoData)
	}
	merged := reflect.New(target.Type())
	err := rowjson.Decode(data, merged.Interface())
	if err == nil && c.Op != ChangeCreate && c.Op != ChangeVisible {
		err = rowjson.Overlay(row, merged.Interface(), data)
	}
	if err != nil {
		return c.fault(err)
	}
	target.Set(merged.Elem())
	return nil
}
