// Package codec is the one place where replies are decoded. It decodes with
// goccy/go-json, or with encoding/json alone under the build tag surewrite_stdjson.
package codec

// Unmarshal decodes data into dst, which keeps no reference to data.
func Unmarshal[T any](data []byte, dst *T) error { return UnmarshalAny(data, dst) }
