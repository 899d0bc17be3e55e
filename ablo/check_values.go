package ablo

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"sync"
	"unicode/utf8"
)

// maxSafeNumber is the largest number in a row that Ablo can read back.
const maxSafeNumber = 1<<53 - 1

var (
	// replacementEscape is what encoding/json writes for a byte that is not UTF-8.
	replacementEscape = []byte(`\ufffd`)
	errInvalidText    = errors.New("the text is not valid UTF-8")
)

// checkValues refuses what would be stored as another value than the caller's:
// numbers that are too large, and text whose bad bytes encoding/json replaced
// in silence. encoded is encoding/json's output for source or a part of it.
func checkValues(encoded []byte, source any) error {
	var (
		field        []byte
		depth        int
		mayBeInvalid = !utf8.Valid(encoded) || bytes.Contains(encoded, replacementEscape)
		replaced     func() bool
	)
	if mayBeInvalid {
		// Raw JSON may spell out the replacement character on purpose.
		replaced = sync.OnceValue(func() bool { return hasInvalidText(reflect.ValueOf(source)) })
	}
	fault := func(err error) error {
		if field == nil {
			return err
		}
		return fmt.Errorf("field %s: %w", field, err)
	}
	for i := 0; i < len(encoded); i++ {
		start := i
		switch c := encoded[i]; {
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		case c == '"':
			i = stringEnd(encoded, start)
			text := encoded[start:i]
			if depth == 1 && encoded[i+1] == ':' {
				field = encoded[start : i+1]
			}
			if mayBeInvalid && (!utf8.Valid(text) || bytes.Contains(text, replacementEscape) && replaced()) {
				return fault(errInvalidText)
			}
		case c >= '0' && c <= '9':
			for i+1 < len(encoded) && encoded[i+1] != ',' && encoded[i+1] != '}' && encoded[i+1] != ']' {
				i++
			}
			if number := encoded[start : i+1]; isTooLarge(number) {
				return fault(fmt.Errorf("the number %.40s is beyond ±(2^53-1), which Ablo cannot hold: store it as a string", number))
			}
		}
	}
	return nil
}

func isTooLarge(number []byte) bool {
	if len(number) < 16 && !bytes.ContainsAny(number, "eE") {
		return false
	}
	value, _ := strconv.ParseFloat(string(number), 64) // out of range gives an infinity
	return value > maxSafeNumber
}

func hasInvalidText(v reflect.Value) bool {
	if !v.IsValid() || v.Type().Implements(reflect.TypeFor[json.Marshaler]()) {
		return false
	}
	switch v.Kind() {
	case reflect.String:
		return !utf8.ValidString(v.String())
	case reflect.Pointer, reflect.Interface:
		return hasInvalidText(v.Elem())
	case reflect.Map, reflect.Slice, reflect.Array:
		for key, value := range v.Seq2() {
			if hasInvalidText(key) || hasInvalidText(value) {
				return true
			}
		}
	case reflect.Struct:
		for _, field := range jsonFields(v.Type()) {
			if value, err := v.FieldByIndexErr(field.Index); err == nil && hasInvalidText(value) {
				return true
			}
		}
	}
	return false
}
