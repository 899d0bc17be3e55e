package ablo

import (
	"encoding/json"
	"reflect"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
)

// anyRow is a Row[T] whose Data holds a *T, or nil for no row.
//
// Go compiles a generic type's methods again for each T, in each package that
// names it. So the methods of Model, Claim and the rest only convert, and the
// work is done on anyRow by types that have no type parameter.
type anyRow = Row[any]

// typedRow takes the two results of a call on anyRow.
func typedRow[T any](row anyRow, err error) (Row[T], error) {
	typed := Row[T]{ID: row.ID, Stamp: row.Stamp}
	if row.Data != nil {
		typed.Data = *row.Data.(*T)
	}
	return typed, err
}

func typedRows[T any](rows []anyRow) []Row[T] {
	if rows == nil {
		return nil
	}
	typed := make([]Row[T], len(rows))
	for i, row := range rows {
		typed[i] = Row[T]{row.ID, *row.Data.(*T), row.Stamp}
	}
	return typed
}

// anyChange adapts a function that edits a row. nil stays nil, so that the call can refuse it.
func anyChange[T any](change func(*T) error) func(any) error {
	if change == nil {
		return nil
	}
	return func(row any) error { return change(row.(*T)) }
}

// rowType is what an anyModel knows of its T.
type rowType struct {
	shape *rowjson.Shape
	// These decode a reply straight into T, with no second pass over its rows.
	decodeRead func(body []byte) (data any, stamp *int64, err error)
	decodePage func(body []byte) (page api.ModelPage, hasMore *bool, rows []anyRow, err error)
}

var rawRows = rowTypeOf[json.RawMessage]()

func rowTypeOf[T any]() rowType {
	return rowType{rowjson.ShapeOf(reflect.TypeFor[T]()), decodeRead[T], decodePage[T]}
}

// rowReply is the reply to the read of one row.
type rowReply[T any] struct {
	api.ModelRead
	Data  *T     `json:"data"`
	Stamp *int64 `json:"stamp"`
}

func decodeRead[T any](body []byte) (data any, stamp *int64, err error) {
	var reply rowReply[T]
	err = rowjson.Decode(body, &reply)
	if reply.Data != nil {
		data = reply.Data
	}
	return data, reply.Stamp, err
}

// pageReply is the reply to a list.
type pageReply[T any] struct {
	api.ModelPage
	Data    []T   `json:"data"`
	HasMore *bool `json:"has_more"`
}

// decodePage gives rows that have only their Data, or nil if the reply has no "data".
func decodePage[T any](body []byte) (page api.ModelPage, hasMore *bool, rows []anyRow, err error) {
	var reply pageReply[T]
	err = rowjson.Decode(body, &reply)
	if reply.Data != nil {
		rows = make([]anyRow, len(reply.Data))
	}
	for i := range rows {
		rows[i].Data = &reply.Data[i]
	}
	return reply.ModelPage, reply.HasMore, rows, err
}

// rawRow is a row with every field that the server sent, for work that must keep those T lacks.
type rawRow = read.Row
