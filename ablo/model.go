package ablo

import (
	"context"
	"encoding/json"
	"sync/atomic"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/ablo/internal/write"
)

// Fields is a row, or a part of one, with no struct behind it. Numbers are
// read as float64. In an update, nil clears a field.
// An object inside a row is a Fields too.
type Fields = map[string]any

// Row is one row as it was read.
type Row[T any] struct {
	ID   string
	Data T
	// Stamp is the log position that Data reflects. Pass it to [ReadAt].
	Stamp int64
}

// Model reads and writes the rows of one model as values of T, which is
// [Fields] or a struct with json tags. It is safe for concurrent use.
//
// A number field of T also reads a number that Postgres sends as text, if its type holds every digit. A
// [json.Number] reads any of them. A time.Time also reads Postgres's spellings, and takes a time with
// no zone to be in UTC. A date field does not keep the zone that was written.
type Model[T any] struct{ core *anyModel }

// NewModel returns the model with the given key in the schema, such as "tasks".
// It does no I/O; a name that cannot work fails each call.
func NewModel[T any](c *Client, name string) *Model[T] {
	return &Model[T]{newAnyModel(c, name, rowTypeOf[T]())}
}

// Name returns the model's key in the schema.
func (m *Model[T]) Name() string { return m.core.name }

// Client returns the client that the model was made with.
func (m *Model[T]) Client() *Client { return m.core.client }

// Raw returns the same model with rows left as JSON. It takes the clauses of T's typed fields.
func (m *Model[T]) Raw() *Model[json.RawMessage] { return m.core.raw() }

// anyModel is a [Model] without its type parameter, so that it is compiled once and not for each T.
type anyModel struct {
	client *Client
	name   string
	rowType
	// clausesOf is the type of row whose typed fields its queries take.
	clausesOf *rowjson.Shape
	// contended is set once a Modify has been stale. From then on it guards only
	// the fields that T sees, which makes a longer request.
	contended atomic.Bool
}

func newAnyModel(c *Client, name string, rows rowType) *anyModel {
	return &anyModel{client: c, name: name, rowType: rows, clausesOf: rows.shape}
}

func (m *anyModel) raw() *Model[json.RawMessage] {
	raw := newAnyModel(m.client, m.name, rawRows)
	raw.clausesOf = m.clausesOf
	return &Model[json.RawMessage]{raw}
}

func (m *anyModel) decodeRow(raw rawRow) (anyRow, error) {
	row := anyRow{ID: raw.ID, Data: m.shape.New(), Stamp: raw.Stamp}
	if err := rowjson.Decode(raw.Data, row.Data); err != nil {
		return anyRow{}, misfit(m.name, raw.ID, err)
	}
	return row, nil
}

func (m *anyModel) checkFit(stored rawRow) error {
	_, err := m.decodeRow(stored)
	return err
}

func (m *anyModel) onModel(r request) request { return r.Checking("model name", m.name) }

func (m *anyModel) onRow(r request, id string) request { return m.onModel(r.Checking("row id", id)) }

func (m *anyModel) checkRow(id string) error { return rowid.Check(m.name, id) }

// Create adds a row. Its id is data's "id" member or, if that is empty, one
// derived from the idempotency key, so that a resumed call is the same request.
// Receipt.RowID holds it, even beside an unknown outcome. An id that is taken
// gives [ErrExists], and a clash on another unique column [ErrDuplicate].
func (m *Model[T]) Create(ctx context.Context, data T, opts ...WriteOption) (Receipt, error) {
	return m.core.write(ctx, m.core.createOp(&data), opts)
}

// Update sets the given top-level fields and keeps the others. The last writer
// wins unless you pass [ReadAt]; to change a field by its old value use
// [Model.Modify]. A missing row gives [ErrNotFound].
func (m *Model[T]) Update(ctx context.Context, id string, set Fields, opts ...WriteOption) (Receipt, error) {
	return m.core.write(ctx, m.core.updateOp(id, set), opts)
}

// Delete removes a row. A missing row gives [ErrNotFound].
func (m *Model[T]) Delete(ctx context.Context, id string, opts ...WriteOption) (Receipt, error) {
	return m.core.write(ctx, m.core.op(api.CommitActionDelete, id), opts)
}

func (m *anyModel) write(ctx context.Context, op Op, opts []WriteOption) (Receipt, error) {
	return receiptOf(m.client.writes.Row(ctx, op.core, collect(opts)))
}

// Modify reads a row, lets change edit it, and writes the fields that changed,
// guarded on the read. If another writer got there first it starts again, so
// change may run many times and should do nothing but edit the value. An error
// from change ends the call and is returned as it is, except that the outcome
// of another call in it is hidden: this one applied nothing.
//
// Members that T lacks are kept at any depth. A list element's key is the field
// tagged `ablo:"key"`, else its id, else all its text together, and an element
// whose key is found before and after change keeps its members. An edit that
// leaves their owner in doubt gives [ErrInvalid]. A replaced pointer is a new value.
//
// A field set to its zero value is sent even under omitempty. If
// nothing changed, nothing is written. The row returned is the value as change left it.
//
// Calls of one client on one row take turns, and each is its own write and log
// entry unless they pass [Combine].
//
// With an [IdempotencyKey], a job that is delivered twice applies once: the
// second call gives [ErrAlreadyApplied], which means "done". No row comes with it.
// The first call counts as done even if it changes nothing.
//
// A second call on the same row counts as that job, whatever values it would write.
//
// # Clearing a field
//
// A nil pointer, slice or map under omitempty or omitzero stores null in a top-level field, and removes
// a nested member. A stored null that reads as a zero value stays null until you set another value.
// Deleting a key of [Fields] clears its column. Such a row also has the columns that the schema does
// not declare, so an edit that drops organizationId is refused.
//
// # Edits that are refused
//
// These edits leave it unclear who owns the stored members that T lacks, if there are any:
//
//   - Changing an element's text, or removing it and adding another, when it has no tagged key or id.
//     Its text is its strings, and those of the structs that it holds by value.
//   - Changing or copying an element that shares its key with another, or has none.
//   - Removing or reordering elements that are equal in all that T sees.
//   - Giving a field, map entry or pointer the key that another gave up, as a swap does.
//   - Replacing a pointer by a pointer to an equal copy.
//
// Several tagged fields make one key together. Changing a tagged key or an id makes a new element,
// which starts without those members, unless you change it through a pointer that you keep.
//
// Modify also refuses a change to the row's id, to a field tagged `ablo:"text"` or `ablo:"counter"`, or
// to a top-level field whose stored name is in another case. Like Update, it refuses a value that T
// could not read back.
func (m *Model[T]) Modify(ctx context.Context, id string, change func(*T) error, opts ...WriteOption) (Row[T], error) {
	return typedRow[T](m.core.modify(ctx, id, anyChange(change), opts))
}

func (m *anyModel) modify(ctx context.Context, id string, change func(any) error, opts []WriteOption) (changed anyRow, err error) {
	o := collect(opts)
	o.Refuse(checkFunction(change == nil))
	work := write.Modification{Model: m.name, ID: id, Edit: m.editor(change, &changed), Seen: m.shape.Seen, Contended: &m.contended}
	position, err := m.client.writes.Modify(ctx, work, o)
	if err != nil {
		return anyRow{}, err
	}
	// Guess: all that T sees was guarded, so the write's position is the stamp of that.
	changed.Stamp = max(changed.Stamp, position)
	return changed, nil
}

// editor lets change edit a stored row as a T, and leaves that value in changed.
func (m *anyModel) editor(change func(any) error, changed *anyRow) write.Editor {
	return func(stored rawRow) (patch json.RawMessage, err error) {
		if *changed, err = m.decodeRow(stored); err != nil {
			return nil, err
		}
		edit, err := m.shape.Edit(stored.Data, changed.Data)
		if err != nil {
			return nil, refusal.Invalid(err)
		}
		if err := change(changed.Data); err != nil {
			return nil, write.GiveUp(err)
		}
		if patch, err = edit.Patch(); err != nil {
			return nil, refusal.Invalid(err)
		}
		return patch, nil
	}
}
