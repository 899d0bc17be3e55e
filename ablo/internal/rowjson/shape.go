package rowjson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

// Shape holds what is known of one type of row, T. Its methods take a row as a *T.
// It is safe for concurrent use.
type Shape struct {
	rowType       reflect.Type
	goType        reflect.Type // rowType without its pointers
	unwritable    error
	decodesItself bool
	tagged        map[string]reflect.Type // the fields that a tag names
	optionalRaw   []field
	idOf          func(row any) string
}

// ShapeOf inspects a type of row.
func ShapeOf(rowType reflect.Type) *Shape {
	t := pointee(rowType)
	s := &Shape{
		rowType: rowType, goType: t, decodesItself: hasOwnDecoding(t), tagged: map[string]reflect.Type{},
		optionalRaw: factsOf(rowType).optionalRaw, idOf: idReader(rowType),
	}
	for _, f := range fieldsOf(t) {
		if f.tagged {
			s.tagged[f.name] = f.goType
		} else if s.unwritable == nil && !hasOwnEncoding(t) {
			// Ablo's names are camelCase, and the mistake hides because decoding ignores case.
			s.unwritable = fmt.Errorf("field %s of %v needs a json tag with its name in the schema", f.name, t)
		}
	}
	return s
}

// Type returns T.
func (s *Shape) Type() reflect.Type { return s.rowType }

// New returns a pointer to a zero T.
func (s *Shape) New() any { return reflect.New(s.rowType).Interface() }

// Unwritable says why values of T would be stored under the wrong names, or is nil.
func (s *Shape) Unwritable() error { return s.unwritable }

// ID returns the id in a decoded row, or "" if T does not keep it.
func (s *Shape) ID(row any) string { return s.idOf(row) }

func idReader(t reflect.Type) func(row any) string {
	anyMap := reflect.TypeFor[*map[string]any]()
	f, _ := fieldNamed(t, "id")
	switch {
	case hasOwnDecoding(t):
	case f.name == "id" && f.goType == reflect.TypeFor[string]():
		return func(row any) string {
			if value, reachable := f.in(reflect.ValueOf(row).Elem()); reachable {
				return value.String()
			}
			return ""
		}
	case reflect.PointerTo(t).ConvertibleTo(anyMap):
		return func(row any) string {
			fields, _ := reflect.TypeAssert[*map[string]any](reflect.ValueOf(row).Convert(anyMap))
			id, _ := (*fields)["id"].(string)
			return id
		}
	}
	return func(any) string { return "" }
}

// CheckSpelling catches a name in the wrong case, such as a Go field's, which would mean another field.
func (s *Shape) CheckSpelling(name string) error {
	if s.tagged[name] != nil {
		return nil
	}
	if f, found := fieldNamed(s.goType, name); found && f.tagged {
		return fmt.Errorf("field %q is spelled %q in the struct's json tags", name, f.name)
	}
	return nil
}

// NewRow parts a row into its id, which may be empty, and the rest. If the row
// encodes but holds a value that Ablo would alter, both come beside the error.
//
// An import's stored digests are of these bytes, so they must never change.
func (s *Shape) NewRow(row any) (id string, data json.RawMessage, err error) {
	if s.unwritable != nil {
		return "", nil, s.unwritable
	}
	encoded, err := encodeObject(row)
	if err != nil {
		return "", nil, err
	}
	members := make([]member, 0, 16)
	for m := range membersOf(encoded) {
		if !m.isID() {
			members = append(members, m)
		} else if m.value[0] == '"' {
			id = unquote(m.value)
		} else if !bytes.Equal(m.value, null) {
			return "", nil, fmt.Errorf("the row id must be a string, not %.40s", m.value)
		}
	}
	check := valueCheck{source: row}
	data = joinSorted(members, len(encoded))
	return id, data, cmp.Or(check.all(encoded), checkYears(data))
}

func (m member) isID() bool {
	return string(m.name) == `"id"` || bytes.IndexByte(m.name, '\\') >= 0 && unquote(m.name) == "id"
}

// Update encodes the fields that an update of the row with this id sets.
func (s *Shape) Update(id string, set map[string]any) (json.RawMessage, error) {
	if len(set) == 0 {
		return nil, errors.New("the update sets no field")
	}
	if given, ok := set["id"]; ok && fmt.Sprint(given) != id {
		return nil, errIDChanged
	}
	readable := true
	for name, value := range set {
		if err := s.CheckSpelling(name); err != nil {
			return nil, err
		}
		readable = readable && s.surelyReads(name, value)
	}
	patch, err := encodeFields(set)
	if err == nil && !readable {
		err = s.checkReadable(patch, decodeWritten)
	}
	return patch, err
}

// surelyReads spares the common update a trial decode.
func (s *Shape) surelyReads(name string, value any) bool {
	target := s.tagged[name]
	if s.goType.Kind() == reflect.Map {
		target = s.goType.Elem()
	}
	if s.decodesItself {
		return false
	}
	if value == nil || target == nil {
		return value == nil || s.unwritable == nil && s.goType.Kind() == reflect.Struct
	}
	f, _ := fieldNamed(s.goType, name)
	given := reflect.TypeOf(value)
	return !f.quoted && (given.AssignableTo(target) || given == pointee(target))
}

// IsOperation reports whether a field's value in a patch is an edit from which the server computes the value.
func IsOperation(value json.RawMessage) bool {
	return bytes.HasPrefix(value, []byte(`{"$text":`)) || bytes.HasPrefix(value, []byte(`{"$increment":`))
}

// HasOperation reports whether a patch, which may be nil, has such an edit.
func HasOperation(patch json.RawMessage) bool {
	if !bytes.Contains(patch, []byte(`{"$`)) {
		return false
	}
	for m := range membersOf(patch) {
		if IsOperation(m.value) {
			return true
		}
	}
	return false
}

// Patched applies a patch to a row, which may be nil. Both are JSON objects.
func Patched(row, patch json.RawMessage) json.RawMessage {
	patched, changed := append(make([]byte, 0, len(row)+len(patch)), '{'), map[string]bool{}
	for m := range membersOf(patch) {
		patched, changed[unquote(m.name)] = appendMember(patched, m.name, m.value), true
	}
	if row != nil {
		for m := range membersOf(row) {
			if !changed[unquote(m.name)] {
				patched = appendMember(patched, m.name, m.value)
			}
		}
	}
	return append(patched, '}')
}

// Seen returns the fields that T reads, if a stored row has others. It returns nil if T sees the whole row.
func (s *Shape) Seen(stored json.RawMessage) (names []string) {
	if s.goType.Kind() != reflect.Struct || hasOwnDecoding(s.goType) || stored[0] != '{' {
		return nil
	}
	hasOthers := false
	for m := range membersOf(stored) {
		name := unquote(m.name)
		if s.tagged[name] != nil || name == "id" {
			continue
		}
		if _, misspelt := fieldNamed(s.goType, name); misspelt {
			return nil // a guard on T's spelling would miss it
		}
		hasOthers = true
	}
	for _, f := range fieldsOf(s.goType) {
		if hasOthers && f.name != "id" {
			names = append(names, f.name)
		}
	}
	return names
}
