package ablo

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/surewrite/surewrite/internal/codec"
)

// members is a row's top-level fields, each still encoded.
type members map[string]json.RawMessage

var jsonNull = json.RawMessage("null")

func encodeObject[T any](row *T) (json.RawMessage, error) {
	encoded, err := json.Marshal(row)
	switch {
	case err != nil:
		return nil, unencodable(reflect.ValueOf(row), err)
	case encoded[0] != '{':
		return nil, fmt.Errorf("a row must encode as a JSON object, and this %T gives %.20s", *row, encoded)
	}
	return encoded, nil
}

func encodeMembers[T any](row *T) (fields members, err error) {
	encoded, err := encodeObject(row)
	if err != nil {
		return nil, err
	}
	// Decoding would hide a name whose bad bytes were replaced.
	if bytes.Contains(encoded, replacementEscape) && hasInvalidText(reflect.ValueOf(row)) {
		return nil, cmp.Or(checkValues(encoded, row), errInvalidText)
	}
	err = codec.Unmarshal(encoded, &fields)
	return fields, err
}

func (m *Model[T]) encodePatch(id string, set Fields) (json.RawMessage, error) {
	if len(set) == 0 {
		return nil, errors.New("the update sets no field")
	}
	if given, ok := set["id"]; ok && fmt.Sprint(given) != id {
		return nil, errIDChanged
	}
	for name := range set {
		if err := m.spellings.check(name); err != nil {
			return nil, err
		}
	}
	return encodeChecked(set, set)
}

var errIDChanged = errors.New("a row's id cannot be changed")

// encodeChecked encodes value, which was made from source, if Ablo can store it faithfully.
func encodeChecked(value, source any) (json.RawMessage, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, unencodable(reflect.ValueOf(value), err)
	}
	return encoded, checkValues(encoded, source)
}

// unencodable names the field that encoding/json refused, which its error does not.
func unencodable(row reflect.Value, err error) error {
	switch row = reflect.Indirect(row); row.Kind() {
	case reflect.Map:
		for key, value := range row.Seq2() {
			if _, err := json.Marshal(value.Interface()); err != nil {
				return fmt.Errorf("field %q: %w", key, err)
			}
		}
	case reflect.Struct:
		fields := jsonFields(row.Type())
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if _, err := encodeField(row, fields[name]); err != nil {
				return fmt.Errorf("field %q: %w", name, err)
			}
		}
	}
	return fmt.Errorf("the value cannot be encoded: %w", err)
}
