package ablo

import (
	"errors"
	"reflect"

	"github.com/surewrite/surewrite/ablo/internal/rowjson"
)

// Field is a required text field of the struct T. Its methods make
// clauses for a [Query] and assignments for [Model.Patch], so that a value of
// the wrong type, or a field of another model, does not compile. ablogen
// writes one for each field, and [FieldOf] makes one for a struct of your own.
type Field[T any, V ~string] struct {
	fieldName
	comparisons[V]
	patterns[V]
	setter[T, V]
}

// FieldOf returns the text field that locate points to. For other types, see [ScalarFieldOf].
//
//	var status = ablo.FieldOf(func(t *Task) *string { return &t.Status })
//
// If that is no field with a json tag, every use of it gives [ErrInvalid].
func FieldOf[T any, V ~string](locate func(*T) *V) *Field[T, V] {
	f := locateField(locate)
	return &Field[T, V]{fieldName{f}, comparisons[V]{f}, patterns[V]{f}, setter[T, V]{f}}
}

// OptionalField is a [Field] that may be null, and is a pointer in T. Its methods take plain values.
type OptionalField[T any, V ~string] struct {
	fieldName
	comparisons[V]
	patterns[V]
	setter[T, V]
	nullable[T]
}

// OptionalFieldOf is [FieldOf] for a pointer.
func OptionalFieldOf[T any, V ~string](locate func(*T) **V) *OptionalField[T, V] {
	f := locateField(locate)
	return &OptionalField[T, V]{fieldName{f}, comparisons[V]{f}, patterns[V]{f}, setter[T, V]{f}, nullable[T]{f}}
}

// ScalarField is a [Field] that is not text, such as a number, a date or an enum. It has no Like.
type ScalarField[T, V any] struct {
	fieldName
	comparisons[V]
	setter[T, V]
}

// ScalarFieldOf is [FieldOf] for a value that is not text.
func ScalarFieldOf[T, V any](locate func(*T) *V) *ScalarField[T, V] {
	f := locateField(locate)
	return &ScalarField[T, V]{fieldName{f}, comparisons[V]{f}, setter[T, V]{f}}
}

// OptionalScalarField is a [ScalarField] that may be null.
type OptionalScalarField[T, V any] struct {
	fieldName
	comparisons[V]
	setter[T, V]
	nullable[T]
}

// OptionalScalarFieldOf is [ScalarFieldOf] for a pointer.
func OptionalScalarFieldOf[T, V any](locate func(*T) **V) *OptionalScalarField[T, V] {
	f := locateField(locate)
	return &OptionalScalarField[T, V]{fieldName{f}, comparisons[V]{f}, setter[T, V]{f}, nullable[T]{f}}
}

// JSONField is a field of nested data, which cannot be compared.
type JSONField[T, V any] struct {
	fieldName
	setter[T, V]
}

// JSONFieldOf is [FieldOf] for nested data.
func JSONFieldOf[T, V any](locate func(*T) *V) *JSONField[T, V] {
	f := locateField(locate)
	f.required = true
	return &JSONField[T, V]{fieldName{f}, setter[T, V]{f}}
}

// OptionalJSONField is a [JSONField] that may be null.
type OptionalJSONField[T, V any] struct {
	fieldName
	setter[T, V]
	nullable[T]
}

// OptionalJSONFieldOf is [JSONFieldOf] for a field whose type in T is V or a pointer to V.
// A json.RawMessage that is tagged omitzero or omitempty reads as nil once it is cleared.
func OptionalJSONFieldOf[V, T, Stored any](locate func(*T) *Stored) *OptionalJSONField[T, V] {
	f := locateField(locate)
	f.mustHold(reflect.TypeFor[V](), reflect.TypeFor[Stored]())
	return &OptionalJSONField[T, V]{fieldName{f}, setter[T, V]{f}, nullable[T]{f}}
}

// IDField is a row's id, which cannot be set.
type IDField[T any] struct {
	fieldName
	comparisons[string]
	patterns[string]
}

// IDFieldOf returns the id of the rows of T.
func IDFieldOf[T any]() *IDField[T] {
	f := &field{Located: rowjson.Located{Name: "id"}, rowType: reflect.TypeFor[T]()}
	return &IDField[T]{fieldName{f}, comparisons[string]{f}, patterns[string]{f}}
}

// CounterField is a field that the schema declares as a counter. Change it with
// [Model.Increment]. Set starts it anew, and other writers then repeat their pending increments.
type CounterField[T any] struct {
	fieldName
	comparisons[int64]
	setter[T, int64]
}

// CounterFieldOf is [FieldOf] for a counter. Tag the field `ablo:"counter"`, so that Modify knows it too.
func CounterFieldOf[T, V any](locate func(*T) *V) *CounterField[T] {
	f := locateField(locate)
	return &CounterField[T]{fieldName{f}, comparisons[int64]{f}, setter[T, int64]{f}}
}

// TextField is a field that the schema declares as text that merges. Change it with [Model.EditText].
type TextField[T any] struct {
	fieldName
	comparisons[string]
	patterns[string]
}

// TextFieldOf is [FieldOf] for text that merges. Tag the field `ablo:"text"`, so that Modify knows it too.
func TextFieldOf[T any, V ~string](locate func(*T) *V) *TextField[T] {
	f := locateField(locate)
	return &TextField[T]{fieldName{f}, comparisons[string]{f}, patterns[string]{f}}
}

// Assignment is a new value for one field of T. See [Model.Patch].
type Assignment[T any] struct {
	assignment
}

type assignment struct {
	name  string
	value any
}

// Patch gathers assignments for [Model.Update], or for any other call that
// takes [Fields]. Assigning a field twice makes that call give [ErrInvalid].
func (m *Model[T]) Patch(assignments ...Assignment[T]) Fields {
	set := make(Fields, len(assignments))
	for _, a := range assignments {
		addAssignment(set, a.assignment)
	}
	return set
}

func addAssignment(set Fields, a assignment) {
	if _, twice := set[a.name]; twice {
		a.value = refusedValue{errors.New("the patch assigns it twice")}
	} else if a.name == "" {
		a.value = refusedValue{errNoField}
	}
	set[a.name] = a.value
}
