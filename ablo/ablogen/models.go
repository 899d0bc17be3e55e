package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
)

const (
	idKey    = "id"
	rawType  = "json.RawMessage"
	timeType = "time.Time"

	// tagPunctuation is what encoding/json takes in a name besides letters and
	// digits. It ignores any other name in silence.
	tagPunctuation = "!#$%&()*+-./:;<=>?@[]^_{|}~ "
)

var goTypes = map[api.FieldType]string{
	api.FieldTypeString:  "string",
	api.FieldTypeNumber:  "float64",
	api.FieldTypeBoolean: "bool",
	api.FieldTypeDate:    timeType, // Guess: rows hold dates as RFC 3339 text.
	api.FieldTypeJSON:    rawType,
}

// model, field and enumValue feed the template. Key and Text are spelled as in
// the schema. The field named what is how error messages refer to the model or field.
type model struct {
	Key, Name, Constructor string
	Fields                 []*field
	Undeclared             bool // the schema lists no fields
	typename, what         string
}

type field struct {
	Key, Name, Constant, Type, Note string
	IsPointer, OmitZero, IsEnum     bool
	Values                          []*enumValue
	what                            string
}

type enumValue struct{ Text, Name string }

// skipList holds the names given to -skip, and whether each has matched.
type skipList map[string]bool

func (s skipList) take(name string) bool {
	_, listed := s[name]
	if listed {
		s[name] = true
	}
	return listed
}

// planModels puts the models in a fixed order and reports every one that Go cannot express.
func planModels(declared []api.SchemaModel, skip []string) ([]*model, error) {
	skipped := skipList{}
	for _, name := range skip {
		skipped[name] = false
	}
	declared = slices.SortedFunc(slices.Values(declared), func(a, b api.SchemaModel) int { return cmp.Compare(a.Key, b.Key) })
	var models []*model
	var faults []error
	for i, d := range declared {
		switch {
		case skipped.take(d.Key):
		case d.Key == "":
			faults = append(faults, fmt.Errorf(`a model has the key "" (typename %q)`, d.Typename))
		case i > 0 && d.Key == declared[i-1].Key:
			faults = append(faults, fmt.Errorf("model %q is listed twice", d.Key))
		default:
			m, err := planModel(d, skipped)
			models, faults = append(models, m), append(faults, err)
		}
	}
	for _, name := range skip {
		if !skipped[name] {
			faults = append(faults, fmt.Errorf("-skip %q matches no model key and no field of a kept model", name))
		}
	}
	return models, errors.Join(faults...)
}

func planModel(d api.SchemaModel, skipped skipList) (*model, error) {
	m := &model{Key: d.Key, Undeclared: len(d.Fields) == 0, typename: cmp.Or(d.Typename, d.Key), what: fmt.Sprintf("model %q", d.Key)}
	describe := func(key string) string { return fmt.Sprintf("field %q of %s", key, m.what) }
	m.Fields = []*field{{Key: idKey, Name: "ID", Type: "string", OmitZero: true, what: describe(idKey)}}
	var faults []error
	var leftOut []string
	for _, key := range slices.Sorted(maps.Keys(d.Fields)) {
		switch path := d.Key + "." + key; {
		case key == idKey:
		case skipped.take(path):
			leftOut = append(leftOut, key)
		case !fitsTag(key):
			faults = append(faults, fmt.Errorf("%s: a json tag cannot hold this name; leave it out with -skip %q", describe(key), path))
		case d.Fields[key].Type == "":
			faults = append(faults, fmt.Errorf("%s has no type", describe(key)))
		default:
			m.Fields = append(m.Fields, planField(key, d.Fields[key], describe(key)))
		}
	}
	for _, key := range leftOut {
		if i := slices.IndexFunc(m.Fields, func(f *field) bool { return strings.EqualFold(f.Key, key) }); i >= 0 {
			faults = append(faults, fmt.Errorf("%s cannot be skipped: decoding ignores case and would read it into %q", describe(key), m.Fields[i].Key))
		}
	}
	return m, errors.Join(faults...)
}

func fitsTag(key string) bool {
	return key != "" && !strings.ContainsFunc(key, func(r rune) bool {
		return !isAlphanumeric(r) && !strings.ContainsRune(tagPunctuation, r)
	})
}

func planField(key string, d api.SchemaField, what string) *field {
	f := &field{Key: key, Type: goTypes[d.Type], IsEnum: d.Type == api.FieldTypeEnum, what: what}
	if f.IsEnum {
		for _, text := range slices.Compact(slices.Sorted(slices.Values(d.EnumValues))) {
			f.Values = append(f.Values, &enumValue{Text: text})
		}
	} else if f.Type == "" {
		f.Type, f.Note = rawType, fmt.Sprintf("of type %q, which ablogen does not know", d.Type)
	}
	f.IsPointer = d.IsOptional && f.Type != rawType
	// A zero that is no real value stays out of a create, so the year 1 is never stored by accident.
	f.OmitZero = d.IsOptional || f.Type == rawType || f.Type == timeType || f.IsEnum && !slices.Contains(d.EnumValues, "")
	return f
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
