package rowjson

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

// FieldError is a fault in one field of a row.
type FieldError struct {
	// Field is the path to it, such as items[2].price.
	Field string
	Err   error
}

// Error names the field.
func (e *FieldError) Error() string { return fmt.Sprintf("field %.200q: %v", e.Field, e.Err) }

// Unwrap returns Err.
func (e *FieldError) Unwrap() error { return e.Err }

// Encode gives the JSON of a scalar or of a row's fields, if Ablo can store it faithfully.
func Encode(value any) (json.RawMessage, error) {
	encoded, err := EncodePart(value)
	if err != nil {
		return encoded, err
	}
	return encoded, checkYears(encoded)
}

// EncodePart is Encode for the value of one field, whose members are no columns.
func EncodePart(value any) (json.RawMessage, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, unencodable(reflect.ValueOf(value), err)
	}
	check := valueCheck{source: value}
	return encoded, check.all(encoded)
}

// encodeFields is Encode with a short cut for the usual update.
func encodeFields(fields map[string]any) (json.RawMessage, error) {
	if encoded, plain := encodePlain(fields); plain {
		return encoded, checkYears(encoded)
	}
	return Encode(fields)
}

func encodeObject(row any) (json.RawMessage, error) {
	encoded, err := json.Marshal(row)
	switch {
	case err != nil:
		return nil, unencodable(reflect.ValueOf(row), err)
	case encoded[0] != '{':
		return nil, fmt.Errorf("a row must encode as a JSON object, and this %v gives %.20s", reflect.TypeOf(row).Elem(), encoded)
	}
	return encoded, nil
}

// unencodable names the field that encoding/json refused, which its error does not.
func unencodable(row reflect.Value, err error) error {
	switch row = reflect.Indirect(row); row.Kind() {
	case reflect.Map:
		for key, value := range row.Seq2() {
			if _, err := json.Marshal(value.Interface()); err != nil {
				if own, ok := errors.AsType[*json.MarshalerError](err); ok {
					err = own.Err
				}
				return &FieldError{keyName(key), err}
			}
		}
	case reflect.Struct:
		for _, f := range fieldsOf(row.Type()) {
			if value, reachable := f.in(row); reachable {
				if _, err := f.encode(value); err != nil {
					return &FieldError{f.name, err}
				}
			}
		}
	}
	return fmt.Errorf("the value cannot be encoded: %w", err)
}
