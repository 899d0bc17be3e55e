package rowjson

import (
	"fmt"
	"reflect"
	"unsafe"
)

// Located is a struct's field as a row has it.
type Located struct {
	Name string
	// Quoted says that the tag's option "string" puts the value inside a JSON string.
	Quoted bool
}

// Locate finds the field of T that a function points to.
func Locate[T, V any](locate func(*T) *V) (found Located, err error) {
	row := reflect.New(reflect.TypeFor[T]())
	fields := fieldsOf(row.Type().Elem())
	for _, f := range fields {
		allocateEmbedded(row.Elem(), f.index)
	}
	target := pointedTo(locate, row.Interface().(*T))
	for _, f := range fields {
		value, reachable := f.in(row.Elem())
		if reachable && f.tagged && f.goType == reflect.TypeFor[V]() && value.Addr().UnsafePointer() == unsafe.Pointer(target) {
			return Located{f.name, f.quoted}, nil
		}
	}
	return found, fmt.Errorf("the function points to no top-level field of %v that has a json tag", row.Type().Elem())
}

// pointedTo returns nil for a function that follows a pointer of the row's, and so meets nil.
func pointedTo[T, V any](locate func(*T) *V, row *T) *V {
	defer func() { _ = recover() }()
	return locate(row)
}

// allocateEmbedded makes the field at index reachable.
func allocateEmbedded(v reflect.Value, index []int) {
	for _, i := range index[:len(index)-1] {
		v = v.Field(i)
		if v.Kind() == reflect.Pointer && v.IsNil() && v.CanSet() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		if v = reflect.Indirect(v); !v.IsValid() {
			return
		}
	}
}
