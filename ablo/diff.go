package ablo

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"github.com/surewrite/surewrite/internal/codec"
)

// encodeChanges returns the fields of row that differ from before, or nil if
// none does. before is how row encoded when it was decoded from stored.
func encodeChanges[T any](stored json.RawMessage, before members, row *T) (json.RawMessage, error) {
	after, err := encodeMembers(row)
	if err != nil {
		return nil, err
	}
	for name := range before {
		if _, kept := after[name]; !kept {
			after[name] = omittedValue(reflect.ValueOf(row), name)
		}
	}
	maps.DeleteFunc(after, func(name string, value json.RawMessage) bool { return bytes.Equal(value, before[name]) })
	if len(after) == 0 {
		return nil, nil
	}
	if _, changed := after["id"]; changed {
		return nil, errIDChanged
	}
	var old members
	if err := codec.Unmarshal(stored, &old); err != nil {
		return nil, err
	}
	if err := checkSpelling(after, old); err != nil {
		return nil, err
	}
	for name, value := range after {
		after[name] = keepUnseen(old[name], before[name], value)
	}
	return encodeChecked(after, row)
}

// checkSpelling catches a tag in the wrong case, which decodes well and then writes another field.
func checkSpelling(changed, stored members) error {
	added := map[string]string{}
	for name := range changed {
		if _, exact := stored[name]; !exact {
			added[foldCase(name)] = name
		}
	}
	if len(added) == 0 {
		return nil
	}
	for other := range stored {
		if name, ok := added[foldCase(other)]; ok && strings.EqualFold(name, other) {
			return fmt.Errorf("the row spells field %q as %q", name, other)
		}
	}
	return nil
}

// foldCase goes through upper case, since some letters have two lower-case forms.
func foldCase(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// keepUnseen carries the edit from before to after over to stored. An update
// replaces a field whole, so it must bring along the nested members that the
// caller's type never saw.
func keepUnseen(stored, before, after json.RawMessage) json.RawMessage {
	var merged any
	if old, was, now, ok := decodeAll[members]('{', stored, before, after); ok {
		for name := range was {
			if _, kept := now[name]; !kept {
				delete(old, name)
			}
		}
		for name, value := range now {
			if !bytes.Equal(value, was[name]) {
				old[name] = keepUnseen(old[name], was[name], value)
			}
		}
		merged = old
	} else if old, was, now, ok := decodeAll[[]json.RawMessage]('[', stored, before, after); ok && len(old) == len(was) {
		merged = keepUnseenInList(old, was, now)
	} else {
		return after
	}
	encoded, _ := json.Marshal(merged) // every part is valid JSON
	return encoded
}

// keepUnseenInList follows an element that stayed or moved by its value, and an edited one by its place.
func keepUnseenInList(stored, before, after []json.RawMessage) []json.RawMessage {
	merged, taken := make([]json.RawMessage, len(after)), make([]bool, len(before))
	loose := map[string][]int{}
	for i, value := range before {
		if i < len(after) && len(after) >= len(before) && bytes.Equal(value, after[i]) {
			merged[i], taken[i] = stored[i], true
		} else {
			loose[string(value)] = append(loose[string(value)], i)
		}
	}
	for i, value := range after {
		if from := loose[string(value)]; merged[i] == nil && len(from) > 0 {
			merged[i], taken[from[0]], loose[string(value)] = stored[from[0]], true, from[1:]
		}
	}
	for i, value := range after {
		switch {
		case merged[i] != nil:
		case i < len(before) && !taken[i] && len(after) >= len(before):
			merged[i] = keepUnseen(stored[i], before[i], value)
		default:
			merged[i] = value
		}
	}
	return merged
}

// decodeAll decodes three values if each opens with the given bracket.
func decodeAll[V any](bracket byte, a, b, c json.RawMessage) (x, y, z V, ok bool) {
	decode := func(raw json.RawMessage, dst *V) bool {
		return len(raw) > 0 && raw[0] == bracket && codec.Unmarshal(raw, dst) == nil
	}
	ok = decode(c, &z) && decode(b, &y) && decode(a, &x)
	return x, y, z, ok
}

// merged applies a patch to a row. Both are JSON objects.
func merged(row, patch json.RawMessage) json.RawMessage {
	var fields, changes members
	_, _ = codec.Unmarshal(row, &fields), codec.Unmarshal(patch, &changes)
	maps.Copy(fields, changes)
	encoded, _ := json.Marshal(fields)
	return encoded
}
