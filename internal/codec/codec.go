// Package codec is the one place where replies are decoded.
package codec

import "encoding/json"

// Unmarshal decodes data into dst, which keeps no reference to data.
func Unmarshal[T any](data []byte, dst *T) error { return json.Unmarshal(data, dst) }
