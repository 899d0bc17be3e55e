// Package codec is the one place where replies are decoded. It gives the values and
// errors of encoding/json, and uses goccy/go-json for speed wherever the two agree.
// Under the build tag surewrite_stdjson it uses encoding/json alone. So it does with
// GOEXPERIMENT=jsonv2, since the rules for where the two agree are those of the first engine.
package codec

import (
	"bytes"
	"encoding/json"
)

// Unmarshal decodes data into dst, which keeps no reference to data.
func Unmarshal[T any](data []byte, dst *T) error { return UnmarshalAny(data, dst) }

// UnmarshalAny is Unmarshal for a pointer of the user's.
func UnmarshalAny(data []byte, dst any) error {
	if decodeFast(data, dst) {
		return nil
	}
	// encoding/json hands parts of its input to UnmarshalJSON methods, which may keep them.
	return json.Unmarshal(bytes.Clone(data), dst)
}
