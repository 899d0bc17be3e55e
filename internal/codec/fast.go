//go:build !surewrite_stdjson && !goexperiment.jsonv2

package codec

import (
	"reflect"

	goccy "github.com/goccy/go-json"
)

// decodeFast reports whether it decoded data. If not, dst points to zero again.
func decodeFast(data []byte, dst any) bool {
	target := reflect.ValueOf(dst)
	if !suitsGoccy(target.Type()) {
		return false
	}
	if err := goccy.Unmarshal(data, dst); err != nil {
		target.Elem().SetZero()
		return false
	}
	return true
}
