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
	rowType  reflect.Type
	required bool // though its Go type has a nil
	err      error
}

// locateField takes a func(*T) *V.
func locateField(locate any) *field {
	located, err := rowjson.Locate(locate)
	f := &field{Located: located, rowType: reflect.TypeOf(locate).In(0).Elem()}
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
	encoded, err := rowjson.EncodePart(value)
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

// mustHold fails a field whose type in the struct is neither value nor a pointer to it.
func (f *field) mustHold(value, stored reflect.Type) {
	if stored != value && stored != reflect.PointerTo(value) {
		f.fail(fmt.Errorf("field %q is a %v, and not a %v", f.Name, stored, value))
	}
}

func (f *field) assign(value any) assignment { return assignment{f.name(), f.checked(value)} }

// own ties a clause to the field's type of row.
func (f *field) own(c Clause) Clause {
	if f != nil {
		c.rowType = f.rowType
	}
	return c
}

func (f *field) compare(clause func(field string, value any) Clause, value any) Clause {
	return f.own(clause(f.name(), f.checked(value)))
}

// order refuses a number that is stored as text, such as a decimal.
// Guess: the server compares a string field as text, and would put "10" before "9".
func (f *field) order(clause func(field string, value any) Clause, value any) Clause {
	made := f.compare(clause, value)
	text, isText := bytes.CutPrefix(made.operand, []byte(`"`))
	_, err := strconv.ParseFloat(string(bytes.TrimSuffix(text, []byte(`"`))), 64)
	if isText && err == nil && reflect.Indirect(reflect.ValueOf(value)).Kind() != reflect.String {
		made.err = fmt.Errorf("a %T is stored as text, which the server orders by its letters: compare it in Model.Filter", value)
	}
	return made
}

// among takes a slice of the field's values.
func (f *field) among(operator string, values any) Clause {
	list := reflect.ValueOf(values)
	checked := make([]any, list.Len())
	for i := range checked {
		checked[i] = f.checked(list.Index(i).Interface())
	}
	return f.own(among(f.name(), operator, checked))
}

func (f *field) match(clause func(field, pattern string) Clause, pattern string) Clause {
	if f != nil && f.Quoted {
		return Clause{field: f.Name, operator: "LIKE", err: errors.New(`the tag option "string" stores its text in quotes, which a pattern would miss`)}
	}
	return f.own(clause(f.name(), pattern))
}
