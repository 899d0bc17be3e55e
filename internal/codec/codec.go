// Package codec is the one place where replies are decoded. It gives the values and
// errors of encoding/json, and uses goccy/go-json for speed wherever the two agree.
// Under the build tag surewrite_stdjson it uses encoding/json alone. So it does with
// GOEXPERIMENT=jsonv2, since the rules for where the two agree are those of the first engine.
package codec

import (
	"bytes"
	"encoding/json"
	"reflect"
)

// Unmarshal replaces *dst with the value in data, to which it keeps no reference.
func Unmarshal[T any](data []byte, dst *T) error {
	var zero T
	*dst = zero
	return UnmarshalZero(data, dst)
}

// UnmarshalZero is Unmarshal for a pointer, of any type, to a value that is zero already.
func UnmarshalZero(data []byte, dst any) error {
	if decodeFast(data, dst) {
		return nil
	}
	return decodeStandard(data, dst)
}

// UnmarshalOver decodes into a pointer of the user's, and keeps what data does not mention.
func UnmarshalOver(data []byte, dst any) error {
	if target := reflect.ValueOf(dst); target.Kind() == reflect.Pointer && !target.IsNil() && target.Elem().IsZero() {
		return UnmarshalZero(data, dst)
	}
	return decodeStandard(data, dst)
}

func decodeStandard(data []byte, dst any) error {
	// encoding/json hands parts of its input to UnmarshalJSON methods, which may keep them.
	return json.Unmarshal(bytes.Clone(data), dst)
}
