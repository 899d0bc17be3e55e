package rowjson

import (
	"fmt"
	"reflect"
)

// Located is a struct's field as a row has it.
type Located struct {
	Name string
	// Quoted says that the tag's option "string" puts the value inside a JSON string.
	Quoted bool
}

// Locate finds the field that locate, a func(*T) *V, points to.
func Locate(locate any) (found Located, err error) {
	function := reflect.ValueOf(locate)
	row := reflect.New(function.Type().In(0).Elem())
	inner := row.Elem()
	for inner.Kind() == reflect.Pointer {
		inner.Set(reflect.New(inner.Type().Elem()))
		inner = inner.Elem()
	}
	fields := fieldsOf(inner.Type())
	for _, f := range fields {
		allocateEmbedded(inner, f.index)
	}
	target := pointedTo(function, row)
	for _, f := range fields {
		value, reachable := f.in(inner)
		if reachable && f.tagged && f.goType == function.Type().Out(0).Elem() && value.Addr().Equal(target) {
			return Located{f.name, f.quoted}, nil
		}
	}
	return found, fmt.Errorf("the function points to no top-level field of %v that has a json tag", row.Type().Elem())
}

// pointedTo returns the zero Value for a function that follows a pointer of the row's, and so meets nil.
func pointedTo(function, row reflect.Value) reflect.Value {
	defer func() { _ = recover() }()
	return function.Call([]reflect.Value{row})[0]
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
