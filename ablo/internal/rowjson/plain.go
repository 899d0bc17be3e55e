package rowjson

import (
	"math"
	"slices"
	"strconv"
)

// Most writes set a few fields to plain values. The functions in this file give the
// bytes of encoding/json for those, without its reflection, and decline all others.

// encodePlain encodes fields if each is a value that needs no escaping and that Ablo surely stores as it is.
func encodePlain(fields map[string]any) (encoded []byte, plain bool) {
	const usualFields, usualFieldBytes = 16, 32
	names := make([]string, 0, usualFields)
	for name, value := range fields {
		if !IsPlainText(name) || !isPlainValue(value) {
			return nil, false
		}
		names = append(names, name)
	}
	slices.Sort(names)

	encoded = append(make([]byte, 0, len(names)*usualFieldBytes), '{')
	for i, name := range names {
		if i > 0 {
			encoded = append(encoded, ',')
		}
		encoded = append(appendPlainText(encoded, name), ':')
		encoded = appendPlainValue(encoded, fields[name])
	}
	return append(encoded, '}'), fields != nil
}

func isPlainValue(value any) bool {
	const smallestWithoutExponent = 1e-6
	switch value := value.(type) {
	case nil, bool:
		return true
	case string:
		return IsPlainText(value)
	case int:
		return math.Abs(float64(value)) <= maxSafeInteger
	case int64:
		return math.Abs(float64(value)) <= maxSafeInteger
	case float64:
		return math.Abs(value) >= smallestWithoutExponent && math.Abs(value) <= maxSafeInteger
	}
	return false
}

func appendPlainValue(encoded []byte, value any) []byte {
	switch value := value.(type) {
	case bool:
		return strconv.AppendBool(encoded, value)
	case string:
		return appendPlainText(encoded, value)
	case int:
		return strconv.AppendInt(encoded, int64(value), 10)
	case int64:
		return strconv.AppendInt(encoded, value, 10)
	case float64:
		return strconv.AppendFloat(encoded, value, 'f', -1, 64)
	}
	return append(encoded, null...)
}

func appendPlainText(encoded []byte, text string) []byte {
	return append(append(append(encoded, '"'), text...), '"')
}

// IsPlainText reports whether text is ASCII that encoding/json only puts between quotes.
func IsPlainText(text string) bool {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || isMarkup(c) {
			return false
		}
	}
	return true
}

// IsCompact reports whether encoding/json is sure to copy valid JSON unchanged.
// It would drop space between tokens, and escape markup, U+2028 and U+2029.
func IsCompact(data []byte) bool {
	const separatorLead = 0xE2 // the first byte of U+2028 and U+2029
	inString := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case c <= ' ' && !inString, isMarkup(c), c == separatorLead:
			return false
		}
	}
	return true
}

func isMarkup(c byte) bool { return c == '<' || c == '>' || c == '&' }
