package mirror

import (
	"encoding/json"
	"reflect"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/surewrite/surewrite/ablo"
)

// detacher returns a function that gives a row copies of all that it points to.
func detacher[T any]() func(ablo.Row[T]) ablo.Row[T] {
	if !sharesMemory(reflect.TypeFor[T]()) {
		return func(row ablo.Row[T]) ablo.Row[T] { return row }
	}
	return func(row ablo.Row[T]) ablo.Row[T] {
		detach(reflect.ValueOf(&row.Data).Elem())
		return row
	}
}

// sharesMemory reports whether a plain copy of a value could be used to change the original.
func sharesMemory(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		return true
	case reflect.Array:
		return sharesMemory(t.Elem())
	case reflect.Struct:
		return len(sharingFields(t)) > 0
	default:
		return false
	}
}

var sharingByType sync.Map // reflect.Type to []int

// sharingFields leaves out private pointers, such as a time's zone, whose identity may matter to their type.
func sharingFields(t reflect.Type) (indexes []int) {
	if known, ok := sharingByType.Load(t); ok {
		return known.([]int)
	}
	for f := range t.Fields() {
		isOpaque := !f.IsExported() && !f.Anonymous && (f.Type.Kind() == reflect.Pointer || f.Type.Kind() == reflect.Interface)
		if !isOpaque && sharesMemory(f.Type) {
			indexes = append(indexes, f.Index[0])
		}
	}
	sharingByType.Store(t, indexes)
	return indexes
}

// detach replaces what the addressable v points to with copies.
func detach(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind != reflect.Struct && detachCommon(v):
	case kind == reflect.Struct:
		for _, i := range sharingFields(v.Type()) {
			field := v.Field(i)
			if !field.CanSet() { // a private slice, such as the digits of a big.Int, is written to by its type's methods
				field = reflect.NewAt(field.Type(), unsafe.Pointer(field.UnsafeAddr())).Elem() //nolint:gosec // the field's own address and type
			}
			detach(field)
		}
	case kind == reflect.Array:
		detachElements(v)
	case !sharesMemory(v.Type()) || v.IsNil():
	case kind == reflect.Pointer:
		v.Set(detached(v.Elem()).Addr())
	case kind == reflect.Interface && sharesMemory(v.Elem().Type()):
		v.Set(detached(v.Elem()))
	case kind == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		detachElements(v)
	case kind == reflect.Map:
		copied := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			copied.SetMapIndex(key, detached(value))
		}
		v.Set(copied)
	}
}

// detachCommon handles the types of most fields, several times as fast as reflection does.
func detachCommon(v reflect.Value) bool {
	switch field := v.Addr().Interface().(type) {
	case **string:
		copyPointee(field)
	case **float64:
		copyPointee(field)
	case **time.Time:
		copyPointee(field)
	case *[]string:
		*field = slices.Clone(*field)
	case *json.RawMessage:
		*field = slices.Clone(*field)
	default:
		return false
	}
	return true
}

func copyPointee[V any](field **V) {
	if *field != nil {
		*field = new(**field)
	}
}

func detachElements(list reflect.Value) {
	if sharesMemory(list.Type().Elem()) {
		for i := range list.Len() {
			detach(list.Index(i))
		}
	}
}

func detached(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	detach(copied)
	return copied
}
