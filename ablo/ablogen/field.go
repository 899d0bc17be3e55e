package main

import (
	"fmt"
	"go/types"
	"slices"
	"strconv"

	"github.com/surewrite/surewrite/ablo/api"
)

var (
	rawJSON = typeChoice{importPath: "encoding/json", name: "RawMessage"}
	goTypes = map[api.FieldType]typeChoice{
		api.FieldTypeString:  {name: "string"},
		api.FieldTypeNumber:  {name: "float64"},
		api.FieldTypeBoolean: {name: "bool"},
		api.FieldTypeDate:    {importPath: "time", name: "Time"}, // Guess: rows hold dates as RFC 3339 text.
		api.FieldTypeJSON:    rawJSON,
	}
	// basicKinds lists which of Go's predeclared types can hold a field.
	basicKinds = map[api.FieldType]types.BasicInfo{
		api.FieldTypeString:  types.IsString,
		api.FieldTypeNumber:  types.IsInteger | types.IsFloat,
		api.FieldTypeBoolean: types.IsBoolean,
		api.FieldTypeDate:    types.IsString,
	}
)

// field and enumValue feed the template. Key and Text are spelled as in the
// schema. The field named what is how error messages refer to the field.
type field struct {
	Key, Name, Constant, Type, Note string
	IsPointer, OmitZero             bool
	// Kind is the type in package ablo that stands for the field, such as "OptionalField".
	Kind string
	// Merge is "text" or "counter" for a field that takes edits.
	Merge string
	// EnumOf is the type beneath an enum's own, and empty for other fields.
	EnumOf string
	Values []*enumValue
	what   string
}

type enumValue struct{ Text, Literal, Name string }

// planField uses the type that the user chose, if chosen is not nil.
func planField(key string, d api.SchemaField, what string, chosen *typeChoice, used imports) (*field, error) {
	f := &field{Key: key, what: what}
	goType, known := goTypes[d.Type]
	isMixed := len(d.EnumValues) > 0 && len(d.EnumNumbers) > 0
	switch {
	case chosen != nil:
		goType = *chosen
	case d.Type == api.FieldTypeEnum && !isMixed:
		f.listValues(d)
	case isMixed:
		goType, f.Note = rawJSON, "an enum of both text and numbers"
	case !known:
		goType, f.Note = rawJSON, fmt.Sprintf("of type %q, which ablogen does not know", d.Type)
	}
	if fitting, have := basicKinds[d.Type], goType.basicKind(); fitting != 0 && (goType.containers != "" || have != 0 && have&fitting == 0) {
		return nil, fmt.Errorf("%s is a %s, which the type %s cannot hold", what, d.Type, used.spell(goType))
	}
	f.Type = used.spell(goType)
	hasNil := goType == rawJSON || goType.containers != ""
	f.IsPointer = d.IsOptional && !hasNil
	// A zero that is no real value stays out of a create, so the year 1 is never stored by accident.
	f.OmitZero = d.IsOptional || hasNil || d.Type == api.FieldTypeDate ||
		d.Type == api.FieldTypeEnum && !slices.Contains(d.EnumValues, "") && !slices.Contains(d.EnumNumbers, 0)
	f.chooseKind(d, goType)
	return f, nil
}

func (f *field) listValues(d api.SchemaField) {
	f.EnumOf = "string"
	for _, text := range slices.Compact(slices.Sorted(slices.Values(d.EnumValues))) {
		f.Values = append(f.Values, &enumValue{Text: text, Literal: strconv.Quote(text)})
	}
	for _, number := range slices.Compact(slices.Sorted(slices.Values(d.EnumNumbers))) {
		text := strconv.FormatFloat(number, 'f', -1, 64)
		f.EnumOf = "float64"
		f.Values = append(f.Values, &enumValue{Text: text, Literal: text})
	}
}

func (f *field) chooseKind(d api.SchemaField, goType typeChoice) {
	_, isScalar := basicKinds[d.Type]
	switch {
	case d.Merge == api.FieldMergeText && !d.IsOptional:
		f.Kind, f.Merge = "TextField", "text"
	case d.Merge == api.FieldMergeCounter && !d.IsOptional:
		f.Kind, f.Merge = "CounterField", "counter"
	case d.Type == api.FieldTypeString && goType.basicKind() != 0:
		f.Kind = "Field"
	case goType != rawJSON && goType.containers == "" && (isScalar || d.Type == api.FieldTypeEnum):
		f.Kind = "ScalarField"
	default:
		f.Kind = "JSONField"
	}
	if d.IsOptional {
		f.Kind = "Optional" + f.Kind
	}
}

// Tag returns the field's json tag.
func (f *field) Tag() string {
	switch {
	case f.OmitZero:
		return f.Key + ",omitzero"
	case f.Key == "-":
		return "-," // a bare dash would hide the field
	}
	return f.Key
}

// StoredType returns the field's type in its struct.
func (f *field) StoredType() string {
	if f.IsPointer {
		return "*" + f.Type
	}
	return f.Type
}
