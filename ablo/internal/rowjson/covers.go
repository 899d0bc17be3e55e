package rowjson

import (
	"encoding/json"
	"reflect"
)

// Covers reports whether data has every field that T reads, apart from the id.
// It is false for a type whose fields are not known, such as a map.
func (s *Shape) Covers(data json.RawMessage) bool {
	if s.goType.Kind() != reflect.Struct || s.decodesItself || len(data) == 0 || data[0] != '{' {
		return false
	}
	has := map[string]bool{"id": true}
	for m := range membersOf(data) {
		has[unquote(m.name)] = true
	}
	for _, f := range fieldsOf(s.goType) {
		if !has[f.name] {
			return false
		}
	}
	return true
}
