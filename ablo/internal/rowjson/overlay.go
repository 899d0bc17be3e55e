package rowjson

import (
	"encoding/json"
	"reflect"
)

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
