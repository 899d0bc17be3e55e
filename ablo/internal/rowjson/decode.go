package rowjson

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/surewrite/surewrite/internal/codec"
)

// Decode reads JSON into dst, which must be zero. A time.Time also takes
// Postgres's spellings. If one field is at fault, the error is a [*FieldError].
func Decode[T any](data []byte, dst *T) error {
	err := decode(data, dst)
	NilNulls(dst)
	return err
}

func decode[T any](data []byte, dst *T) error {
	err := codec.Unmarshal(data, dst)
	if err == nil || !json.Valid(data) {
		return err
	}
	t := reflect.TypeFor[T]()
	if respelled, changed := respellDates(data, t); changed {
		var zero T
		data, *dst = respelled, zero
		if err = codec.Unmarshal(data, dst); err == nil {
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

// Overlay returns old with the top-level fields that data names, whose values
// are also in fresh. Decoding data over old would blend nested objects and ignore null.
func Overlay[T any](old, fresh T, data json.RawMessage) (T, error) {
	if data[0] != '{' {
		return fresh, nil
	}
	if copyFields(reflect.ValueOf(&old).Elem(), reflect.ValueOf(&fresh).Elem(), data) {
		return old, nil
	}
	kept, err := json.Marshal(&old)
	switch {
	case err != nil:
		return old, err
	case kept[0] != '{':
		return fresh, nil
	}
	var merged T
	err = Decode(Patched(kept, data), &merged)
	return merged, err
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
