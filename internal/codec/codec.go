// Package codec is the one place where replies are decoded.
package codec

import "encoding/json"

// Unmarshal decodes data into dst, which keeps no reference to data.
func Unmarshal[T any](data []byte, dst *T) error { return UnmarshalAny(data, dst) }

// UnmarshalAny is Unmarshal for a pointer of the user's.
func UnmarshalAny(data []byte, dst any) error { return json.Unmarshal(data, dst) }
