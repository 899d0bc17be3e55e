package rowjson

import (
	"encoding"
	"encoding/json"
	"reflect"
	"strconv"
	"time"
	"unicode/utf8"
)

// findings are the parts of a Go value that its JSON does not show for what they are.
type findings struct {
	invalidText, secret, oddZone bool
	wideIntegers                 map[string]bool // in decimal

	visited map[visit]bool
}

func search(source any) *findings {
	f := &findings{wideIntegers: map[string]bool{}, visited: map[visit]bool{}}
	f.visit(reflect.ValueOf(source), false)
	return f
}

// visit looks at what encoding/json would write. Inside a value that encodes
// itself, which is what custom says, any field may reach the JSON.
func (f *findings) visit(v reflect.Value, custom bool) {
	if !v.IsValid() {
		return
	}
	if v.Type() == timeType {
		f.oddZone = f.oddZone || v.CanInterface() && hasOddZone(v.Interface().(time.Time))
		return
	}
	if v.Type() == secretType {
		f.secret = true
		return
	}
	if hasOwnEncoding(v.Type()) {
		custom = true
		f.invalidText = f.invalidText || !utf8.Valid(ownEncoding(v))
	}
	switch kind := v.Kind(); {
	case kind == reflect.String:
		f.invalidText = f.invalidText || !utf8.ValidString(v.String())
	case v.CanInt() && (v.Int() > maxSafeInteger || v.Int() < -maxSafeInteger):
		f.wideIntegers[strconv.FormatInt(v.Int(), 10)] = true
	case v.CanUint() && v.Uint() > maxSafeInteger:
		f.wideIntegers[strconv.FormatUint(v.Uint(), 10)] = true
	case custom && f.isRevisit(v):
	case kind == reflect.Pointer, kind == reflect.Interface:
		f.visit(v.Elem(), custom)
	case kind == reflect.Map, kind == reflect.Slice, kind == reflect.Array:
		for key, value := range v.Seq2() {
			f.visit(key, custom)
			f.visit(value, custom)
		}
	case kind == reflect.Struct && custom:
		for _, value := range v.Fields() {
			f.visit(value, custom)
		}
	case kind == reflect.Struct:
		for _, field := range fieldsOf(v.Type()) {
			if value, reachable := field.in(v); reachable && !(field.omittable && value.IsZero()) { //nolint:staticcheck // reads as "not omitted"
				f.visit(value, custom)
			}
		}
	}
}

// isRevisit ends cycles, which encoding/json rules out only in the values that it walks itself.
func (f *findings) isRevisit(v reflect.Value) bool {
	if kind := v.Kind(); kind != reflect.Pointer && kind != reflect.Map && kind != reflect.Slice {
		return false
	}
	at := visit{v.Pointer(), v.Type()}
	again := f.visited[at]
	f.visited[at] = true
	return again
}

// ownEncoding returns what a value's MarshalJSON or MarshalText gives, before an encoder mends it.
func ownEncoding(v reflect.Value) (encoded []byte) {
	if v.CanAddr() {
		v = v.Addr()
	}
	if !v.CanInterface() {
		return nil
	}
	// An error has already ended the encoding that is being checked.
	switch value := v.Interface().(type) {
	case json.Marshaler:
		encoded, _ = value.MarshalJSON()
	case encoding.TextMarshaler:
		encoded, _ = value.MarshalText()
	}
	return encoded
}

// visit is a pointer, slice or map that a search has been to, so that a cycle ends it.
// A struct and its first field lie in one place, so it includes the type.
type visit struct {
	place  uintptr
	goType reflect.Type
}
