package rowjson

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// field is a struct's field as encoding/json sees it.
type field struct {
	name      string
	index     []int
	goType    reflect.Type
	tagged    bool   // the name comes from a tag
	omittable bool   // by omitempty or omitzero
	role      string // "key", "text" or "counter", from the tag ablo
	quoted    bool   // by the option "string"
}

// typeFacts is what reflection says of a type, worked out once.
type typeFacts struct {
	encodesItself, decodesItself bool
	fields                       []field // of a struct, in order of name
	optionalRaw                  []field // those that are a json.RawMessage and may be left out
}

var factsByType sync.Map // reflect.Type to *typeFacts

func factsOf(t reflect.Type) *typeFacts {
	if known, ok := factsByType.Load(t); ok {
		return known.(*typeFacts)
	}
	pointer := reflect.PointerTo(t)
	facts := &typeFacts{
		encodesItself: pointer.Implements(reflect.TypeFor[json.Marshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()),
		decodesItself: pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()),
	}
	if t.Kind() == reflect.Struct {
		facts.fields = dominant(collectFields(t, nil, []reflect.Type{t}))
	}
	for _, f := range facts.fields {
		if f.isOptionalRaw() && !facts.decodesItself {
			facts.optionalRaw = append(facts.optionalRaw, f)
		}
	}
	factsByType.Store(t, facts)
	return facts
}

func hasOwnEncoding(t reflect.Type) bool { return factsOf(t).encodesItself }
func hasOwnDecoding(t reflect.Type) bool { return factsOf(t).decodesItself }
func fieldsOf(t reflect.Type) []field    { return factsOf(t).fields }

// collectFields goes into embedded structs, but not into those that it is already inside.
func collectFields(t reflect.Type, path []int, inside []reflect.Type) (fields []field) {
	for declared := range t.Fields() {
		tag := declared.Tag.Get("json")
		options := strings.Split(tag, ",")
		name, options := options[0], options[1:]
		index := slices.Concat(path, declared.Index)
		inner := pointee(declared.Type)
		embedsStruct := declared.Anonymous && inner.Kind() == reflect.Struct
		switch {
		case tag == "-":
		case embedsStruct && name == "":
			if !slices.Contains(inside, inner) {
				fields = append(fields, collectFields(inner, index, append(inside, inner))...)
			}
		case declared.IsExported() || embedsStruct:
			fields = append(fields, field{
				name:      cmp.Or(name, declared.Name),
				index:     index,
				goType:    declared.Type,
				tagged:    name != "",
				omittable: slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero"),
				role:      declared.Tag.Get("ablo"),
				quoted:    slices.Contains(options, "string"),
			})
		}
	}
	return fields
}

// dominant keeps one field of each name, as encoding/json does: the shallowest,
// then the tagged one, and none if that leaves two.
func dominant(fields []field) (kept []field) {
	rank := func(f field) int {
		if f.tagged {
			return 2 * len(f.index)
		}
		return 2*len(f.index) + 1
	}
	slices.SortStableFunc(fields, func(a, b field) int { return cmp.Or(cmp.Compare(a.name, b.name), rank(a)-rank(b)) })
	for i, f := range fields {
		outranked := i > 0 && fields[i-1].name == f.name
		tied := i+1 < len(fields) && fields[i+1].name == f.name && rank(fields[i+1]) == rank(f)
		if !outranked && !tied {
			kept = append(kept, f)
		}
	}
	return kept
}

// fieldNamed finds the field that a member decodes into: by its exact name, or else in any case.
func fieldNamed(t reflect.Type, name string) (field, bool) {
	fields := fieldsOf(t)
	i, exact := slices.BinarySearchFunc(fields, name, func(f field, name string) int { return cmp.Compare(f.name, name) })
	if !exact {
		i = slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.name, name) })
	}
	if i < 0 {
		return field{}, false
	}
	return fields[i], true
}

// in returns the field's value in a struct, or false if it lies behind a nil embedded pointer.
func (f field) in(parent reflect.Value) (reflect.Value, bool) {
	value, err := parent.FieldByIndexErr(f.index)
	return value, err == nil
}

// encode gives the JSON of the field's value, even one that its tag would omit.
func (f field) encode(value reflect.Value) (json.RawMessage, error) {
	if !value.CanInterface() {
		return null, nil
	}
	if value.CanAddr() {
		value = value.Addr() // finds a MarshalJSON with a pointer receiver
	}
	encoded, err := json.Marshal(value.Interface())
	if err == nil && f.quoted && !strings.ContainsRune("n[{", rune(encoded[0])) {
		return quote(string(encoded)), nil
	}
	return encoded, err
}

// pointee returns the type at the end of t's pointers.
func pointee(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer && t.Elem() != t {
		t = t.Elem()
	}
	return t
}
