package rowjson

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
)

// A spelling returns the JSON from which a t reads the value that text stands for, or nil if it knows none.
type spelling func(text string, t reflect.Type) []byte

// asStored knows all that a database gives: its times, and the numbers of numeric and bigint columns.
func asStored(text string, t reflect.Type) []byte {
	if date := storedTime(text, t); date != nil {
		return date
	}
	return exactNumber(text, t)
}

func storedTime(text string, t reflect.Type) []byte {
	if date, ok := ParseTime(text); ok && readsTime(t) {
		return rfc3339(date)
	}
	return nil
}

// asWritten knows only what means the same to every database, and so may be sent.
func asWritten(text string, t reflect.Type) []byte {
	if date, ok := parseUnambiguous(text); ok && readsTime(t) {
		return rfc3339(date)
	}
	return nil
}

func readsTime(t reflect.Type) bool { return t == timeType || wrapsTime(t) }

// respell rewrites the strings in data that a value of type t reads only in another spelling.
func respell(data []byte, t reflect.Type, spell spelling) (respelled []byte, changed bool) {
	copied := 0
	eachForeignText(parse(data), t, func(n *node, t reflect.Type) {
		if value := spell(unquote(n.raw), t); value != nil {
			respelled = append(respelled, data[copied:n.offset]...)
			respelled = append(respelled, value...)
			copied = n.offset + len(n.raw)
		}
	})
	if copied == 0 {
		return data, false
	}
	return append(respelled, data[copied:]...), true
}

// eachForeignText visits, in order, the strings in n that stand for something other than text.
func eachForeignText(n *node, t reflect.Type, visit func(*node, reflect.Type)) {
	t = pointee(t)
	// A type of the caller's that reads the value as it is may depend on its spelling.
	if t != timeType && hasOwnDecoding(t) && decodesAs(n.raw, t) {
		return
	}
	if n.isString() && t.Kind() != reflect.String {
		visit(n, t)
	}
	for _, child := range n.children {
		if inner, quoted := typeIn(t, child); inner != nil && !quoted {
			eachForeignText(child, inner, visit)
		}
	}
}

// exactNumber returns text as a bare number, if a t holds every digit of it.
func exactNumber(text string, t reflect.Type) []byte {
	if !isNumber(text) || !isNumeric(t) && !hasOwnDecoding(t) {
		return nil
	}
	// A numeric column pads to its scale, and an integer type does not read 42.00.
	if strings.Contains(text, ".") && !strings.ContainsAny(text, "eE") {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	number, value := []byte(text), reflect.New(t)
	if json.Unmarshal(number, value.Interface()) != nil {
		return nil
	}
	held, err := json.Marshal(value.Interface())
	if err != nil || !sameNumber(text, string(bytes.Trim(held, `"`))) {
		return nil
	}
	return number
}

// isNumber reports whether text is a number in JSON's syntax, which is also how Postgres prints one.
func isNumber(text string) bool {
	isDigit := func(c byte) bool { return c >= '0' && c <= '9' }
	return text != "" && (text[0] == '-' || isDigit(text[0])) && isDigit(text[len(text)-1]) && json.Valid([]byte(text))
}

func isNumeric(t reflect.Type) bool { return t.Kind() >= reflect.Int && t.Kind() <= reflect.Float64 }

func sameNumber(a, b string) bool {
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	return errA == nil && errB == nil && x == y && digitsOf(a) == digitsOf(b)
}
