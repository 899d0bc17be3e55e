//go:build surewrite_stdjson

package codec

import "encoding/json"

// UnmarshalAny is Unmarshal for a pointer of the user's.
func UnmarshalAny(data []byte, dst any) error { return json.Unmarshal(data, dst) }
