package ablo

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/surewrite/surewrite/internal/codec"
)

// encodeNewRow parts a row into its id, which may be empty, and the rest.
// Members are in order of name, so that moving a struct's fields changes no request.
func encodeNewRow[T any](row T) (id string, data json.RawMessage, err error) {
	encoded, err := encodeObject(&row)
	if err == nil {
		err = checkValues(encoded, &row)
	}
	if err != nil {
		return "", nil, err
	}
	parts := splitMembers(encoded)
	slices.SortStableFunc(parts, func(a, b member) int { return bytes.Compare(a.name, b.name) })
	data = append(make([]byte, 0, len(encoded)), '{')
	for _, part := range parts {
		if part.isID() {
			if codec.Unmarshal(part.value, &id) != nil {
				return "", nil, fmt.Errorf("the row id must be a string, not %.40s", part.value)
			}
			continue
		}
		if len(data) > 1 {
			data = append(data, ',')
		}
		data = append(append(append(data, part.name...), ':'), part.value...)
	}
	return id, append(data, '}'), nil
}

// member is a name, with its quotes, and a value.
type member struct{ name, value []byte }

func (m member) isID() bool {
	if !bytes.Contains(m.name, []byte(`\u`)) {
		return string(m.name) == `"id"`
	}
	var name string
	return codec.Unmarshal(m.name, &name) == nil && name == "id"
}

// splitMembers cuts up an object that encoding/json wrote, and so is valid and has no spaces.
func splitMembers(object []byte) []member {
	parts := make([]member, 0, 16)
	for i := 1; i < len(object)-1; i++ {
		colon := stringEnd(object, i) + 1
		name := object[i:colon]
		depth := 0
		for i = colon + 1; depth > 0 || object[i] != ',' && object[i] != '}'; i++ {
			switch object[i] {
			case '"':
				i = stringEnd(object, i)
			case '{', '[':
				depth++
			case '}', ']':
				depth--
			}
		}
		parts = append(parts, member{name, object[colon+1 : i]})
	}
	return parts
}

// stringEnd returns where the string that opens at start closes.
func stringEnd(encoded []byte, start int) int {
	i := start + 1
	for ; encoded[i] != '"'; i++ {
		if encoded[i] == '\\' {
			i++
		}
	}
	return i
}
