package rowjson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/surewrite/surewrite/internal/codec"
)

// Decode reads JSON into dst, a pointer to a zero value. A time.Time also takes
// Postgres's spellings. If one field is at fault, the error is a [*FieldError].
func Decode(data []byte, dst any) error {
	err := decode(data, dst)
	nilNulls(dst, factsOf(reflect.TypeOf(dst).Elem()).optionalRaw)
	return err
}

func decode(data []byte, dst any) error {
	err := codec.UnmarshalZero(data, dst)
	if err == nil || !json.Valid(data) {
		return err
	}
	t := reflect.TypeOf(dst).Elem()
	if respelled, changed := respellDates(data, t); changed {
		data = respelled
		reflect.ValueOf(dst).Elem().SetZero()
		if err = codec.UnmarshalZero(data, dst); err == nil {
			return nil
		}
	}
	if misfit := findMisfit(parse(data), t); misfit.parent != nil {
		return &FieldError{misfit.path(), err}
	}
	return err
}

// findMisfit returns the innermost part of n, which does not decode into t, that is to blame.
func findMisfit(n *node, t reflect.Type) *node {
	// Each level is decoded anew, so a very deep row is blamed on an outer field.
	const deepest = 32
	for range deepest {
		i := slices.IndexFunc(n.children, func(child *node) bool { return !fitsIn(child, t) })
		if i < 0 {
			break
		}
		n = n.children[i]
		t, _ = typeIn(t, n)
	}
	return n
}

// fitsIn reports whether a child decodes as its part of a value of type parent.
func fitsIn(child *node, parent reflect.Type) bool {
	t, quoted := typeIn(parent, child)
	switch {
	case t == nil:
		return true
	case quoted && !child.isNull():
		return child.isString() && decodesAs([]byte(unquote(child.raw)), t)
	}
	return decodesAs(child.raw, t)
}

func decodesAs(data []byte, t reflect.Type) bool {
	return codec.UnmarshalZero(data, reflect.New(t).Interface()) == nil
}

// typeIn returns the type that a child decodes into within a value of type parent, or nil if it has none.
func typeIn(parent reflect.Type, child *node) (t reflect.Type, quoted bool) {
	parent = pointee(parent)
	switch kind := parent.Kind(); {
	case child.parent.isList() && (kind == reflect.Slice || kind == reflect.Array) && parent.Elem().Kind() != reflect.Uint8,
		child.parent.isObject() && kind == reflect.Map:
		return parent.Elem(), false
	case child.parent.isObject() && kind == reflect.Struct:
		f, _ := fieldNamed(parent, child.name)
		return f.goType, f.quoted
	}
	return nil, false
}

// Overlay completes fresh, which was decoded from data, with the top-level fields of old
// that data does not name. Decoding data over old would blend nested objects and ignore null.
func Overlay(old, fresh any, data json.RawMessage) error {
	if data[0] != '{' {
		return nil
	}
	target := reflect.ValueOf(fresh).Elem()
	merged := reflect.New(target.Type())
	merged.Elem().Set(reflect.ValueOf(old).Elem())
	if copyFields(merged.Elem(), target, data) {
		target.Set(merged.Elem())
		return nil
	}
	kept, err := json.Marshal(merged.Interface())
	if err != nil || kept[0] != '{' {
		return err
	}
	target.SetZero()
	return Decode(Patched(kept, data), fresh)
}

// copyFields handles a plain struct, whose fields outside JSON would not survive being encoded.
func copyFields(to, from reflect.Value, data json.RawMessage) bool {
	t := to.Type()
	if t.Kind() != reflect.Struct || hasOwnDecoding(t) {
		return false
	}
	for _, f := range fieldsOf(t) {
		for depth := 1; depth < len(f.index); depth++ {
			if t.FieldByIndex(f.index[:depth]).Type.Kind() == reflect.Pointer {
				return false // the embedded struct may be nil, or shared
			}
		}
		if !to.FieldByIndex(f.index).CanSet() {
			return false
		}
	}
	for m := range membersOf(data) {
		if f, known := fieldNamed(t, unquote(m.name)); known {
			to.FieldByIndex(f.index).Set(from.FieldByIndex(f.index))
		}
	}
	return true
}

// WithID supplies the id that a partial row, which is to be decoded into a rowType, may lack.
// It goes first, so an id in data overrides it.
func WithID(data json.RawMessage, id string, rowType reflect.Type) json.RawMessage {
	rest, isObject := bytes.CutPrefix(data, []byte("{"))
	// Only a type that decodes itself, such as json.RawMessage, could see that there are two ids.
	if !isObject || hasOwnDecoding(pointee(rowType)) && json.Valid(data) && hasID(data) {
		return data
	}
	quoted, _ := json.Marshal(id) // a string always encodes
	if !bytes.HasPrefix(bytes.TrimSpace(rest), []byte("}")) {
		quoted = append(quoted, ',')
	}
	return slices.Concat([]byte(`{"id":`), quoted, rest)
}

func hasID(object json.RawMessage) bool {
	for m := range membersOf(object) {
		if m.isID() {
			return m.value[0] == '"'
		}
	}
	return false
}
