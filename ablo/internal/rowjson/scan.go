package rowjson

import (
	"bytes"
	"encoding/json"
	"iter"
)

// The functions in this file take JSON that is known to be valid.

var null = json.RawMessage("null")

// member is one member of an object. Its name still has its quotes and escapes.
type member struct{ name, value []byte }

// membersOf yields the members of an object without looking inside them.
func membersOf(object []byte) iter.Seq[member] {
	return func(yield func(member) bool) {
		for i := nextToken(object, nextToken(object, 0)+1); object[i] != '}'; {
			nameEnd := stringEnd(object, i)
			start := nextToken(object, nameEnd)
			end := valueEnd(object, start)
			if !yield(member{object[i:nameEnd], object[start:end]}) {
				return
			}
			i = nextToken(object, end)
		}
	}
}

// appendMember adds a member to an object that is being written.
func appendMember(object, name, value []byte) []byte {
	return append(appendName(object, name), value...)
}

// appendName begins the next member of an object that is being written.
func appendName(object, name []byte) []byte {
	if object[len(object)-1] != '{' {
		object = append(object, ',')
	}
	return append(append(object, name...), ':')
}

// nextToken skips space and separators.
func nextToken(data []byte, i int) int {
	for data[i] <= ' ' || data[i] == ',' || data[i] == ':' {
		i++
	}
	return i
}

// stringEnd returns the index after the string that opens at start.
func stringEnd(data []byte, start int) int {
	i := start + 1
	for ; data[i] != '"'; i++ {
		if data[i] == '\\' {
			i++
		}
	}
	return i + 1
}

// literalEnd returns the index after the number, boolean or null at start.
func literalEnd(data []byte, start int) int {
	i := start
	for i < len(data) && data[i] > ' ' && data[i] != ',' && data[i] != '}' && data[i] != ']' {
		i++
	}
	return i
}

// valueEnd returns the index after the value at start.
func valueEnd(data []byte, start int) int {
	depth := 0
	for i := start; ; {
		switch data[i] {
		case '"':
			i = stringEnd(data, i)
		case '{', '[':
			depth++
			i++
		case '}', ']':
			depth--
			i++
		default:
			if depth == 0 {
				return literalEnd(data, i)
			}
			i++
		}
		if depth == 0 {
			return i
		}
	}
}

// unquote returns the text of a JSON string.
func unquote(quoted []byte) string {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1])
	}
	var text string
	_ = json.Unmarshal(quoted, &text) // it is a valid string
	return text
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}
