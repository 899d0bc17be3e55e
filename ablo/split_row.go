package ablo

import (
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"sync"
)

// splitRow parts a row into its id and a value that encodes as the other
// members, in order of name. ok is false if only encoding the row can tell what they are.
func splitRow[T any](row *T) (id string, rest any, ok bool) {
	if fields, loose := any(*row).(Fields); loose {
		given, hasID := fields["id"]
		if !hasID {
			return "", fields, fields != nil
		}
		fields = maps.Clone(fields)
		delete(fields, "id")
		id, ok = given.(string)
		return id, fields, ok
	}
	from := reflect.ValueOf(row).Elem()
	layout := layoutOf(from.Type())
	if layout == nil {
		return "", nil, false
	}
	to := reflect.New(layout.rest)
	for i, source := range layout.sources {
		to.Elem().Field(i).Set(from.Field(source))
	}
	if layout.id != nil {
		id = from.FieldByIndex(layout.id).String()
	}
	return id, to.Interface(), true
}

// rowLayout rearranges a flat struct.
type rowLayout struct {
	id      []int        // nil without an id field
	rest    reflect.Type // a struct of the other fields, sorted by JSON name
	sources []int        // where each of those is in the row
}

var (
	layoutsByType sync.Map
	plainTag      = regexp.MustCompile(`^\w+(,omitempty|,omitzero)*$`)
)

// layoutOf returns nil unless each field of t is one member, and t does not encode itself.
func layoutOf(t reflect.Type) *rowLayout {
	known, ok := layoutsByType.Load(t)
	if !ok {
		known, _ = layoutsByType.LoadOrStore(t, newLayout(t))
	}
	return known.(*rowLayout)
}

func newLayout(t reflect.Type) *rowLayout {
	self := reflect.PointerTo(t)
	if t.Kind() != reflect.Struct || len(jsonFields(t)) != t.NumField() ||
		self.Implements(reflect.TypeFor[json.Marshaler]()) || self.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return nil
	}
	var (
		layout rowLayout
		rest   []reflect.StructField
		fields = jsonFields(t)
	)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch field := fields[name]; {
		case len(field.Index) > 1 || !plainTag.MatchString(field.Tag.Get("json")):
			return nil
		case name != "id":
			rest = append(rest, reflect.StructField{Name: field.Name, Type: field.Type, Tag: field.Tag})
			layout.sources = append(layout.sources, field.Index[0])
		case field.Type == reflect.TypeFor[string]():
			layout.id = field.Index
		default:
			return nil
		}
	}
	layout.rest = reflect.StructOf(rest)
	return &layout
}
