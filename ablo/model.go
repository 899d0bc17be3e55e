package ablo

import (
	"context"
	"encoding/json"
	"sync/atomic"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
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

func (m *anyModel) onModel(r request) request { return r.Checking("model name", m.name) }

func (m *anyModel) onRow(r request, id string) request { return m.onModel(r.Checking("row id", id)) }

func (m *anyModel) checkRow(id string) error { return m.onRow(request{}, id).Err }

// Create adds a row. Its id is data's "id" member or, if that is empty, one
// derived from the idempotency key, so that a resumed call is the same request.
// Receipt.RowID holds it, even beside an unknown outcome. An id that is taken
// gives [ErrExists], and a clash on another unique column [ErrDuplicate].
func (m *Model[T]) Create(ctx context.Context, data T, opts ...WriteOption) (Receipt, error) {
	return m.core.create(ctx, &data, opts)
}

func (m *anyModel) create(ctx context.Context, row any, opts []WriteOption) (Receipt, error) {
	w, op := m.client.newWrite(collect(opts)), m.createOp(row)
	if op.wire.ID == "" && op.err == nil {
		op.wire.ID = rowid.Derive(m.name, w.key)
	}
	return w.row(ctx, op)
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
	w := m.client.newWrite(collect(opts))
	receipt, err := w.row(ctx, op)
	return receipt, w.doubtStale(ctx, err)
}
