//go:build !surewrite_stdjson && !goexperiment.jsonv2

package codec

import (
	"reflect"

	goccy "github.com/goccy/go-json"
)

// decodeFast reports whether it decoded data. If not, dst is as it was.
func decodeFast(data []byte, dst any) bool {
	target := reflect.ValueOf(dst)
	// A failed decode is undone by zeroing, which would lose what dst already holds.
	if target.Kind() != reflect.Pointer || target.IsNil() || !target.Elem().IsZero() {
		return false
	}
	if !suitsGoccy(target.Type()) {
		return false
	}
	if err := goccy.Unmarshal(data, dst); err != nil {
		target.Elem().SetZero()
		return false
	}
	return true
}
