//go:build !surewrite_stdjson && !goexperiment.jsonv2

package codec

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

var verdicts sync.Map // reflect.Type to bool

// suitsGoccy reports whether goccy/go-json treats every part of t as encoding/json does.
func suitsGoccy(t reflect.Type) bool {
	verdict, known := verdicts.Load(t)
	if !known {
		verdict = typeWalk{}.suits(t)
		verdicts.Store(t, verdict)
	}
	return verdict.(bool)
}

// typeWalk holds the types already met, so that recursive ones end.
type typeWalk map[reflect.Type]bool

func (met typeWalk) suits(t reflect.Type) bool {
	if met[t] {
		return true
	}
	met[t] = true
	// encoding/json ignores the methods of an unnamed struct, and an UnmarshalJSON of another signature.
	switch {
	case hasUnmarshalJSON(t):
		return t.Name() != "" && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
	case hasUnmarshalText(t):
		return t.Name() != "" && !canKeepBytes(t) // goccy passes a part of a buffer that it reuses
	}
	switch t.Kind() {
	case reflect.Float32: // goccy rounds twice
		return false
	case reflect.Pointer: // encoding/json calls no method through a named pointer
		return t.Name() == "" && met.suits(t.Elem())
	case reflect.Slice: // goccy does not clear a []byte on null
		return t.Elem().Kind() != reflect.Uint8 && met.suits(t.Elem())
	case reflect.Array:
		return met.suits(t.Elem())
	case reflect.Map:
		return isPlainKey(t.Key()) && met.suits(t.Key()) && met.suits(t.Elem())
	case reflect.Struct:
		return met.fieldsSuit(t)
	}
	return true
}

func (met typeWalk) fieldsSuit(t reflect.Type) bool {
	for field := range t.Fields() {
		tag := field.Tag.Get("json")
		switch {
		case tag == "-", !field.IsExported() && !field.Anonymous:
		case slices.Contains(strings.Split(tag, ",")[1:], "string"): // goccy takes "+1" and "NaN"
			return false
		case !field.IsExported() && field.Type.Kind() == reflect.Pointer: // only goccy can allocate it
			return false
		case field.Anonymous && decodesItself(field.Type): // its fields count here, and the walk would skip them
			return false
		case !met.suits(field.Type):
			return false
		}
	}
	return true
}

// isPlainKey excludes the keys that only goccy accepts, and those it decodes by another method.
func isPlainKey(t reflect.Type) bool {
	zero := reflect.Zero(t)
	return !hasUnmarshalJSON(t) && (t.Kind() == reflect.String || zero.CanInt() || zero.CanUint() || hasUnmarshalText(t))
}

func decodesItself(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return hasUnmarshalJSON(t) || hasUnmarshalText(t)
}

func hasUnmarshalJSON(t reflect.Type) bool {
	_, has := reflect.PointerTo(t).MethodByName("UnmarshalJSON")
	return has
}

func hasUnmarshalText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// canKeepBytes is false for enums and UUIDs, which have no room for a slice.
func canKeepBytes(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return canKeepBytes(t.Elem())
	case reflect.Struct, reflect.Slice, reflect.Map, reflect.Pointer, reflect.Func, reflect.Chan:
		return true
	}
	return false
}
