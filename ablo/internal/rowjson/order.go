package rowjson

import (
	"encoding/json"
	"reflect"
	"strconv"
)

// StoresNumberAsText reports whether the named field of T holds a number that is written as a JSON string.
func (s *Shape) StoresNumberAsText(name string) bool {
	f, found := fieldNamed(s.goType, name)
	if !found {
		return false
	}
	// Such a type reads digits, refuses letters, and writes the digits back in quotes.
	value := reflect.New(pointee(f.goType))
	digits := `"10"`
	if f.quoted {
		digits = "10"
	}
	if json.Unmarshal([]byte(`"ten"`), value.Interface()) == nil || json.Unmarshal([]byte(digits), value.Interface()) != nil {
		return false
	}
	encoded, err := f.encode(value.Elem())
	if err != nil || encoded[0] != '"' {
		return false
	}
	_, err = strconv.ParseFloat(unquote(encoded), 64)
	return err == nil
}
