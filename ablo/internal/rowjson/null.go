package rowjson

import (
	"encoding/json"
	"reflect"
)

// NilNulls sets each optional json.RawMessage of a decoded row to nil if it holds null, so that a
// field that was cleared reads like one that was never set. [Decode] does it only for dst itself.
func (s *Shape) NilNulls(row any) { nilNulls(row, s.optionalRaw) }

func nilNulls(row any, optionalRaw []field) {
	for _, f := range optionalRaw {
		value, reachable := f.in(reflect.ValueOf(row).Elem())
		if reachable && value.CanSet() && string(value.Bytes()) == "null" {
			value.SetZero()
		}
	}
}

func (f field) isOptionalRaw() bool {
	return f.omittable && f.goType == reflect.TypeFor[json.RawMessage]()
}
