package inspect

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/surewrite/surewrite/ablo"
)

// fieldChange is a field whose value changed. From is left out if the earlier value is not known.
type fieldChange struct {
	Field string          `json:"field"`
	From  json.RawMessage `json:"from,omitempty"`
	To    json.RawMessage `json:"to"`
}

// rowHistory is what the log has shown of one row. An update may carry the whole
// row or only what was written, so only its values tell which fields changed.
type rowHistory struct {
	values map[string]json.RawMessage
	// whole says that a field which values lacks is known to be null.
	whole bool
}

// apply takes in the row's next change, and returns the fields that it changed, or nil if it has no data.
func (h *rowHistory) apply(change ablo.Change) []fieldChange {
	after := fieldsOf(change.Data)
	if h.values == nil || after == nil || change.Op == ablo.ChangeCreate || change.Op == ablo.ChangeVisible {
		*h = rowHistory{values: map[string]json.RawMessage{}, whole: change.Op == ablo.ChangeCreate && after != nil}
	}
	if after == nil {
		return nil
	}
	maps.Copy(h.values, fieldsOf(change.Previous))
	changed := []fieldChange{}
	for _, field := range slices.Sorted(maps.Keys(after)) {
		from := h.values[field]
		if from == nil && h.whole {
			from = json.RawMessage("null")
		}
		if field != "id" && (from == nil || !reflect.DeepEqual(valueOf(from), valueOf(after[field]))) {
			changed = append(changed, fieldChange{field, from, after[field]})
		}
	}
	maps.Copy(h.values, after)
	return changed
}

// fieldsOf returns nil for anything but a JSON object.
func fieldsOf(data json.RawMessage) map[string]json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) != nil {
		return nil
	}
	return fields
}

// valueOf decodes a value so that the order of its members does not count, and large numbers stay exact.
func valueOf(data json.RawMessage) any {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // it is part of an object that has been decoded
	return value
}
