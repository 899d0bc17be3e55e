//go:build !surewrite_stdjson

package codec

import (
	"encoding/json"
	"reflect"

	goccy "github.com/goccy/go-json"
)

// UnmarshalAny is Unmarshal for a pointer of the user's.
func UnmarshalAny(data []byte, dst any) error {
	target := reflect.ValueOf(dst)
	// A second decode starts from zero, which would lose what dst already holds.
	if target.Kind() == reflect.Pointer && !target.IsNil() && target.Elem().IsZero() {
		if goccy.Unmarshal(data, dst) == nil {
			return nil
		}
		target.Elem().SetZero()
	}
	return json.Unmarshal(data, dst)
}
