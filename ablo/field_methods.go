package ablo

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strconv"

	"github.com/surewrite/surewrite/ablo/internal/rowjson"
)

var errUnusableField = errors.New("it cannot be used")

var errNoField = errors.New("it is the zero value: make a field with FieldOf")

// field is what the parts of a typed field share. It is nil in a field's zero value.
type field struct {
	rowjson.Located
	required bool // though its Go type has a nil
	err      error
}

func locateField[T, V any](locate func(*T) *V) *field {
	located, err := rowjson.Locate(locate)
	f := &field{Located: located}
	if err != nil {
		f.fail(err)
	}
	return f
}

// fail also gives the field a name that no call accepts, since a name can travel without its error.
func (f *field) fail(err error) { f.err, f.Name = err, "no field, as "+err.Error() }

func (f *field) name() string {
	if f == nil {
		return "no field, as " + errNoField.Error()
	}
	return f.Name
}

// refusedValue carries an error to where the value is encoded.
type refusedValue struct{ err error }

func (v refusedValue) MarshalJSON() ([]byte, error) { return nil, v.err }

// checked returns a value as the field stores it, or a refusedValue.
func (f *field) checked(value any) any {
	switch enum, isEnum := value.(interface{ Valid() bool }); {
	case f == nil || f.err != nil:
		return refusedValue{errUnusableField} // its name gives the reason
	// A string constant converts to any enum type, so the compiler lets a misspelt one pass.
	case isEnum && reflect.ValueOf(value).Kind() != reflect.Pointer && !enum.Valid():
		return refusedValue{fmt.Errorf("%#v is not a valid %T", value, value)}
	case f.Quoted || f.required:
		return f.reencoded(value)
	}
	return value
}

func (f *field) reencoded(value any) any {
	encoded, err := rowjson.Encode(value)
	isNull := string(encoded) == "null"
	switch {
	case err != nil:
		return refusedValue{err}
	case f.required && isNull:
		return refusedValue{errors.New("it is required, and cannot be nil")}
	case f.Quoted && !isNull:
		return string(encoded)
	}
	return encoded
}

// on ties a clause to the rows of T.
func on[T any](c Clause) Clause {
	c.rowType = reflect.TypeFor[T]()
	return c
}

type fieldName struct{ f *field }

// Name returns the field's name in the schema, for Query.OrderBy, [Model.Premise] and [OnlyFields].
func (n fieldName) Name() string { return n.f.name() }

type setter[T, V any] struct{ f *field }

// Set assigns a value.
func (s setter[T, V]) Set(value V) Assignment[T] {
	return Assignment[T]{s.f.name(), s.f.checked(value)}
}

type nullable[T any] struct{ f *field }

// IsNull matches rows in which the field is null.
func (n nullable[T]) IsNull() Clause { return on[T](IsNull(n.f.name())) }

// IsNotNull matches rows in which the field is not null.
func (n nullable[T]) IsNotNull() Clause { return on[T](IsNotNull(n.f.name())) }

// Clear assigns null.
func (n nullable[T]) Clear() Assignment[T] { return Assignment[T]{n.f.name(), n.f.checked(nil)} }

type comparisons[T, V any] struct{ f *field }

// Eq matches rows in which the field equals value.
func (c comparisons[T, V]) Eq(value V) Clause { return on[T](Eq(c.f.name(), c.f.checked(value))) }

// Ne matches rows in which the field differs from value.
func (c comparisons[T, V]) Ne(value V) Clause { return on[T](Ne(c.f.name(), c.f.checked(value))) }

// Lt matches rows in which the field is below value.
func (c comparisons[T, V]) Lt(value V) Clause { return c.ordered(Lt, value) }

// Le matches rows in which the field is at most value.
func (c comparisons[T, V]) Le(value V) Clause { return c.ordered(Le, value) }

// Gt matches rows in which the field is above value.
func (c comparisons[T, V]) Gt(value V) Clause { return c.ordered(Gt, value) }

// Ge matches rows in which the field is at least value.
func (c comparisons[T, V]) Ge(value V) Clause { return c.ordered(Ge, value) }

// ordered refuses a number that is stored as text, such as a decimal.
// Guess: the server compares a string field as text, and would put "10" before "9".
func (c comparisons[T, V]) ordered(clause func(field string, value any) Clause, value V) Clause {
	made := on[T](clause(c.f.name(), c.f.checked(value)))
	text, isText := bytes.CutPrefix(made.operand, []byte(`"`))
	_, err := strconv.ParseFloat(string(bytes.TrimSuffix(text, []byte(`"`))), 64)
	if isText && err == nil && reflect.Indirect(reflect.ValueOf(value)).Kind() != reflect.String {
		made.err = fmt.Errorf("a %T is stored as text, which the server orders by its letters: compare it in Model.Filter", value)
	}
	return made
}

// In matches rows in which the field is one of values.
func (c comparisons[T, V]) In(values ...V) Clause { return on[T](In(c.f.name(), c.each(values)...)) }

// NotIn matches rows in which the field is none of values.
func (c comparisons[T, V]) NotIn(values ...V) Clause {
	return on[T](NotIn(c.f.name(), c.each(values)...))
}

func (c comparisons[T, V]) each(values []V) []any {
	checked := make([]any, len(values))
	for i, value := range values {
		checked[i] = c.f.checked(value)
	}
	return checked
}

type patterns[T, V any] struct{ f *field }

// Like matches a SQL pattern, as the function [Like] does.
func (p patterns[T, V]) Like(pattern V) Clause { return p.match(Like, pattern) }

// NotLike is the opposite of Like.
func (p patterns[T, V]) NotLike(pattern V) Clause { return p.match(NotLike, pattern) }

// ILike is Like without regard to case.
func (p patterns[T, V]) ILike(pattern V) Clause { return p.match(ILike, pattern) }

// NotILike is the opposite of ILike.
func (p patterns[T, V]) NotILike(pattern V) Clause { return p.match(NotILike, pattern) }

func (p patterns[T, V]) match(clause func(field, pattern string) Clause, pattern V) Clause {
	text := reflect.Indirect(reflect.ValueOf(pattern))
	if text.Kind() != reflect.String {
		return Clause{field: p.f.name(), operator: "LIKE", err: fmt.Errorf("a %T is no pattern", pattern)}
	}
	return on[T](clause(p.f.name(), text.String()))
}
