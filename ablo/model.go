package ablo

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/pipeline"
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
type Model[T any] struct {
	client *Client
	name   string
	shape  *rowjson.Shape[T]
	// contended is set once a Modify has been stale. From then on it guards only
	// the fields that T sees, which makes a longer request.
	contended atomic.Bool
	// checkAsTyped is the checkClause of the model that Raw made this one from.
	checkAsTyped func(Clause) error
}

// NewModel returns the model with the given key in the schema, such as "tasks".
// It does no I/O; a name that cannot work fails each call.
func NewModel[T any](c *Client, name string) *Model[T] {
	return &Model[T]{client: c, name: name, shape: rowjson.ShapeOf[T]()}
}

// Name returns the model's key in the schema.
func (m *Model[T]) Name() string { return m.name }

// Client returns the client that the model was made with.
func (m *Model[T]) Client() *Client { return m.client }

// Raw returns the same model with rows left as JSON. It takes the clauses of T's typed fields.
func (m *Model[T]) Raw() *Model[json.RawMessage] {
	raw := NewModel[json.RawMessage](m.client, m.name)
	raw.checkAsTyped = m.checkClause
	return raw
}

// Get reads one row. A missing row gives [ErrNotFound], and one that does not fit T a [*RowError].
// Under a rate limit, concurrent calls without options share a request.
func (m *Model[T]) Get(ctx context.Context, id string, opts ...CallOption) (Row[T], error) {
	return m.get(ctx, reader{m.client.pipe, collect(opts).Options}, id)
}

// rowReply decodes the row straight into the caller's type.
type rowReply[T any] struct {
	api.ModelRead
	Data  *T     `json:"data"`
	Stamp *int64 `json:"stamp"`
}

func (r *rowReply[T]) whole() bool { return r.Stamp != nil }

// get returns a missing row's stamp beside ErrNotFound, where the server gave one.
func (m *Model[T]) get(ctx context.Context, r reader, id string) (Row[T], error) {
	shared := r.shared()
	underWay := shared.underWay.Add(1)
	defer shared.underWay.Add(-1)
	if underWay == 1 {
		return m.getAlone(ctx, r, id)
	}
	reply, err := r.inCompany(ctx, readOf(m.name, id), underWay)
	switch {
	case err != nil:
		return Row[T]{}, err
	case reply == nil:
		return m.getAlone(ctx, r, id)
	case reply.Data == nil:
		return Row[T]{ID: id, Stamp: *reply.Stamp}, rowNotFound(pipeline.Result{Status: http.StatusOK}, m.name, id)
	}
	return m.decodeRow(rawRow{ID: id, Data: *reply.Data, Stamp: *reply.Stamp})
}

// getAlone is get in a request of its own.
func (m *Model[T]) getAlone(ctx context.Context, r reader, id string) (Row[T], error) {
	req := m.onRow(built(api.NewGetModelRowRequest(r.pipe.Server(), m.name, id)), id)
	var reply rowReply[T]
	var unfit error
	result, err := r.pipe.Send(ctx, pipeline.Call{Request: req, Options: r.options, Accept: func(answer pipeline.Reply) error {
		if rowjson.Decode(answer.Body, &reply) != nil {
			var raw rowReply[json.RawMessage]
			if err := codec.Unmarshal(answer.Body, &raw); err != nil {
				return err
			}
			reply, unfit = m.typedReply(raw, id)
		}
		if !reply.whole() {
			return fmt.Errorf(`%w: a row has "data" and "stamp"`, pipeline.ErrMalformed)
		}
		return nil
	}})
	if err = cmp.Or(err, unfit); err != nil {
		return Row[T]{}, err
	}
	if reply.Data == nil {
		return Row[T]{ID: id, Stamp: *reply.Stamp}, rowNotFound(result, m.name, id)
	}
	rowjson.NilNulls(reply.Data)
	return Row[T]{ID: id, Data: *reply.Data, Stamp: *reply.Stamp}, nil
}

// typedReply decodes the row of a reply apart from the rest, so that an error is known to be the row's.
func (m *Model[T]) typedReply(raw rowReply[json.RawMessage], id string) (rowReply[T], error) {
	reply := rowReply[T]{ModelRead: raw.ModelRead, Stamp: raw.Stamp}
	if raw.Data == nil {
		return reply, nil
	}
	row, err := m.decodeRow(rawRow{ID: id, Data: *raw.Data})
	reply.Data = &row.Data
	return reply, err
}

// rawRow is a row with every field that the server sent, for work that must keep those T lacks.
type rawRow = Row[json.RawMessage]

func (m *Model[T]) decodeRow(raw rawRow) (Row[T], error) {
	row := Row[T]{ID: raw.ID, Stamp: raw.Stamp}
	if err := rowjson.Decode(raw.Data, &row.Data); err != nil {
		return Row[T]{}, misfit(m.name, raw.ID, err)
	}
	return row, nil
}

func (m *Model[T]) onModel(r request) request { return r.Checking("model name", m.name) }

func (m *Model[T]) onRow(r request, id string) request { return m.onModel(r.Checking("row id", id)) }

func (m *Model[T]) checkRow(id string) error { return m.onRow(request{}, id).Err }

func rowNotFound(result pipeline.Result, model, id string) *Error {
	e := errorIn(result, CodeEntityNotFound, fmt.Sprintf("%s has no row %q", model, id))
	e.MissingIDs = []string{id}
	return e
}

// rowIDSpace is the UUID namespace in which Ablo's own client derives row ids.
var rowIDSpace = uuid.MustParse("aa4ba6d4-bf0b-5b38-9c45-116f79a6e548")

func derivedRowID(model, key string) string {
	return uuid.NewSHA1(rowIDSpace, []byte(model+":"+key)).String()
}

// Create adds a row. Its id is data's "id" member or, if that is empty, one
// derived from the idempotency key, so that a resumed call is the same request.
// Receipt.RowID holds it, even beside an unknown outcome. An id that is taken
// gives [ErrExists].
func (m *Model[T]) Create(ctx context.Context, data T, opts ...WriteOption) (Receipt, error) {
	w, op := m.client.newWrite(collect(opts)), m.CreateOp(data)
	if op.wire.ID == "" && op.err == nil {
		op.wire.ID = derivedRowID(m.name, w.key)
	}
	return w.row(ctx, op)
}

// Update sets the given top-level fields and keeps the others. The last writer
// wins unless you pass [ReadAt]; to change a field by its old value use
// [Model.Modify]. A missing row gives [ErrNotFound].
func (m *Model[T]) Update(ctx context.Context, id string, set Fields, opts ...WriteOption) (Receipt, error) {
	return m.client.newWrite(collect(opts)).row(ctx, m.UpdateOp(id, set))
}

// Delete removes a row. A missing row gives [ErrNotFound].
func (m *Model[T]) Delete(ctx context.Context, id string, opts ...WriteOption) (Receipt, error) {
	return m.client.newWrite(collect(opts)).row(ctx, m.DeleteOp(id))
}
