package ablo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
)

var jsonFieldsByType sync.Map

// jsonFields maps JSON names to the fields of a struct. As in encoding/json,
// the shallowest field of a name wins. Callers share the map, and only read it.
func jsonFields(t reflect.Type) map[string]reflect.StructField {
	if known, ok := jsonFieldsByType.Load(t); ok {
		return known.(map[string]reflect.StructField)
	}
	fields := map[string]reflect.StructField{}
	var walk func(t reflect.Type, path []int, seen []reflect.Type)
	walk = func(t reflect.Type, path []int, seen []reflect.Type) {
		for field := range t.Fields() {
			tag := field.Tag.Get("json")
			name, _, _ := strings.Cut(tag, ",")
			field.Index = slices.Concat(path, field.Index)
			inner := field.Type
			if inner.Kind() == reflect.Pointer {
				inner = inner.Elem()
			}
			switch {
			case tag == "-":
			case field.Anonymous && name == "" && inner.Kind() == reflect.Struct:
				if !slices.Contains(seen, inner) {
					walk(inner, field.Index, append(seen, inner))
				}
			case field.IsExported():
				name = cmp.Or(name, field.Name)
				if other, taken := fields[name]; !taken || len(field.Index) < len(other.Index) {
					fields[name] = field
				}
			}
		}
	}
	walk(t, nil, []reflect.Type{t})
	jsonFieldsByType.Store(t, fields)
	return fields
}

// checkTags refuses a struct that would write a field under its Go name. Ablo's
// names are camelCase, and the mistake hides because decoding ignores case.
func checkTags(t reflect.Type) error {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		return nil
	}
	fields := jsonFields(t)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !strings.HasPrefix(fields[name].Tag.Get("json"), name) {
			return fmt.Errorf("field %s of %v needs a json tag with its name in the schema", name, t)
		}
	}
	return nil
}

// omittedValue returns what to send for a member that row no longer encodes:
// the zero value that omitempty dropped, or null for a key deleted from a map.
func omittedValue(row reflect.Value, name string) json.RawMessage {
	for row.Kind() == reflect.Pointer {
		row = row.Elem()
	}
	if row.Kind() == reflect.Struct {
		if field, ok := jsonFields(row.Type())[name]; ok {
			if encoded, err := encodeField(row, field); err == nil {
				return encoded
			}
		}
	}
	return jsonNull
}

func encodeField(row reflect.Value, field reflect.StructField) (json.RawMessage, error) {
	value, err := row.FieldByIndexErr(field.Index)
	if err != nil {
		return jsonNull, nil //nolint:nilerr // a nil embedded pointer clears its fields
	}
	if value.CanAddr() {
		value = value.Addr() // finds a MarshalJSON with a pointer receiver
	}
	encoded, err := json.Marshal(value.Interface())
	quoted := slices.Contains(strings.Split(field.Tag.Get("json"), ",")[1:], "string")
	if err == nil && quoted && !strings.ContainsRune("n[{", rune(encoded[0])) {
		return json.Marshal(string(encoded))
	}
	return encoded, err
}

// idReader returns a function that finds the id in a decoded row, or "" if T does not keep it.
func idReader[T any]() func(*T) string {
	if t := reflect.TypeFor[T](); t.Kind() == reflect.Struct {
		_, custom := reflect.TypeAssert[json.Unmarshaler](reflect.New(t))
		if field, ok := jsonFields(t)["id"]; ok && !custom && field.Type == reflect.TypeFor[string]() {
			return func(row *T) string {
				if value, err := reflect.ValueOf(row).Elem().FieldByIndexErr(field.Index); err == nil {
					return value.String()
				}
				return ""
			}
		}
	}
	return func(row *T) (id string) {
		if fields, ok := reflect.TypeAssert[*Fields](reflect.ValueOf(row)); ok {
			id, _ = (*fields)["id"].(string)
		}
		return id
	}
}

// spellings is the set of a struct's tagged names.
type spellings map[string]struct{}

func spellingsOf(t reflect.Type) spellings {
	if t.Kind() != reflect.Struct {
		return nil
	}
	names := spellings{}
	for name, field := range jsonFields(t) {
		if strings.HasPrefix(field.Tag.Get("json"), name) {
			names[name] = struct{}{}
		}
	}
	return names
}

// check catches a name in the wrong case, such as a Go field's, which would mean another field.
func (s spellings) check(name string) error {
	if _, exact := s[name]; exact {
		return nil
	}
	for tag := range s {
		if strings.EqualFold(tag, name) {
			return fmt.Errorf("field %q is spelled %q in the struct's json tags", name, tag)
		}
	}
	return nil
}
