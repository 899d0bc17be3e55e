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
	"unicode/utf8"

	"github.com/surewrite/surewrite/internal/codec"
)

// members is a row's top-level fields, each still encoded.
type members map[string]json.RawMessage

var jsonNull = json.RawMessage("null")

func encodeMembers[T any](row *T) (members, error) {
	encoded, err := json.Marshal(row)
	if err != nil {
		return nil, unencodable(reflect.ValueOf(row), err)
	}
	// Decoding would hide a name whose bad bytes were replaced.
	if bytes.Contains(encoded, []byte(`\ufffd`)) && hasInvalidText(reflect.ValueOf(row)) {
		return nil, cmp.Or(checkValues(encoded, row), errors.New("the row holds text that is not valid UTF-8"))
	}
	var fields members
	if encoded[0] != '{' || codec.Unmarshal(encoded, &fields) != nil {
		return nil, fmt.Errorf("a row must encode as a JSON object, and this %T gives %.20s", *row, encoded)
	}
	return fields, nil
}

// encodeNewRow parts a row into its id, which may be empty, and the rest.
// Members are in order of name, so that moving a struct's fields changes no request.
func encodeNewRow[T any](row T) (id string, data json.RawMessage, err error) {
	if id, rest, ok := splitRow(&row); ok && utf8.ValidString(id) {
		data, err = encodeChecked(rest, rest)
		return id, data, err
	}
	return encodeByMembers(row)
}

// encodeByMembers serves every type of row, at the cost of encoding it twice.
func encodeByMembers[T any](row T) (id string, data json.RawMessage, err error) {
	fields, err := encodeMembers(&row)
	if err != nil {
		return "", nil, err
	}
	if raw, ok := fields["id"]; ok {
		if err := checkValues(raw, &row); err != nil || json.Unmarshal(raw, &id) != nil {
			return "", nil, fmt.Errorf("the row id must be a string of valid UTF-8, not %.40s", raw)
		}
		delete(fields, "id")
	}
	data, err = encodeChecked(fields, &row)
	return id, data, err
}

func encodePatch(id string, set Fields) (json.RawMessage, error) {
	if len(set) == 0 {
		return nil, errors.New("the update sets no field")
	}
	if given, ok := set["id"]; ok && fmt.Sprint(given) != id {
		return nil, errIDChanged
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
