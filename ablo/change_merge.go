package ablo

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	"github.com/surewrite/surewrite/internal/codec"
)

// ErrNoData from [Event.Merge] means that the server sent the change without its content. Read the row.
var ErrNoData = errors.New("the change came without its data")

// Merge brings row, your copy from before the event, up to date. An update
// replaces the top-level fields that it carries, null clears one, and the rest
// stay. A create replaces the whole row, and a delete zeroes it. Maps and
// slices that row shares with other values are not written to, and on an error row is unchanged.
func (e Event[T]) Merge(row *T) error {
	var merged T
	if e.Op != ChangeDelete {
		data := withID(plainData(e.Data), e.RowID)
		if data == nil {
			return e.fault(ErrNoData)
		}
		fresh, err := decodeChanged[T](data)
		if err != nil {
			return e.fault(err)
		}
		if merged = *fresh; e.Op != ChangeCreate && e.Op != ChangeVisible {
			if merged, err = overlay(*row, merged, data); err != nil {
				return e.fault(err)
			}
		}
	}
	*row = merged
	return nil
}

// overlay returns old with the fields that data names, whose values are also in fresh.
// Decoding data over old would blend nested objects and ignore null.
func overlay[T any](old, fresh T, data json.RawMessage) (T, error) {
	var sent members
	if err := codec.Unmarshal(data, &sent); err != nil {
		return old, err
	}
	if copyFields(reflect.ValueOf(&old).Elem(), reflect.ValueOf(&fresh).Elem(), sent) {
		return old, nil
	}
	kept, err := encodeMembers(&old)
	if err != nil {
		return old, err
	}
	for name, value := range kept {
		if _, replaced := sent[name]; !replaced {
			sent[name] = value
		}
	}
	var merged T
	whole, err := json.Marshal(sent)
	if err == nil {
		err = codec.Unmarshal(whole, &merged)
	}
	return merged, err
}

// copyFields handles a plain struct, whose fields outside JSON would not survive being encoded.
func copyFields(to, from reflect.Value, sent members) bool {
	if to.Kind() != reflect.Struct || to.Addr().Type().Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return false
	}
	fields := jsonFields(to.Type())
	for _, field := range fields {
		for depth := 1; depth < len(field.Index); depth++ {
			if to.Type().FieldByIndex(field.Index[:depth]).Type.Kind() == reflect.Pointer {
				return false // the embedded struct may be nil, or shared
			}
		}
	}
	for member := range sent {
		field, known := fields[member]
		for name, other := range fields {
			if known {
				break
			}
			field, known = other, strings.EqualFold(name, member) // as decoding matches them
		}
		if known {
			to.FieldByIndex(field.Index).Set(from.FieldByIndex(field.Index))
		}
	}
	return true
}
