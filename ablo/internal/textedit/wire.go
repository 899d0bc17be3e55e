package textedit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/surewrite/surewrite/ablo/internal/rowjson"
)

// Edit is an edit of a text or counter field, which the server merges with those made since its basis.
type Edit[Operation any] struct {
	ID          string    `json:"id"`
	Epoch       string    `json:"epoch"`
	BaseVersion int64     `json:"baseVersion"`
	Operation   Operation `json:"operation"`
}

// UnmarshalJSON reads a step as Ablo writes it.
func (s *Step) UnmarshalJSON(data []byte) error {
	*s = Step{}
	var deletion struct {
		D json.RawMessage `json:"d"`
	}
	switch {
	case json.Unmarshal(data, &s.Keep) == nil, json.Unmarshal(data, &s.Insert) == nil:
		return nil
	case json.Unmarshal(data, &deletion) != nil:
	case json.Unmarshal(deletion.D, &s.Delete) == nil:
		return nil
	case json.Unmarshal(deletion.D, &s.Deleted) == nil:
		s.Delete = utf8.RuneCountInString(s.Deleted)
		return nil
	}
	return fmt.Errorf("%.50q is no step of a text edit", bytes.TrimSpace(data))
}

// MarshalJSON writes a step as Ablo reads it.
func (s Step) MarshalJSON() ([]byte, error) {
	switch {
	case s.Insert != "":
		return json.Marshal(s.Insert)
	case s.Deleted != "":
		return json.Marshal(map[string]string{"d": s.Deleted})
	case s.Delete != 0:
		return json.Marshal(map[string]int{"d": s.Delete})
	}
	return json.Marshal(s.Keep)
}

// Patched applies a patch to a row, and works out the values that its text and counter edits lead to.
func Patched(row, patch json.RawMessage) json.RawMessage {
	if !rowjson.HasOperation(patch) {
		return rowjson.Patched(row, patch)
	}
	var stored, changes map[string]json.RawMessage
	_ = json.Unmarshal(row, &stored) // both are objects
	_ = json.Unmarshal(patch, &changes)
	for name, value := range changes {
		if rowjson.IsOperation(value) {
			changes[name] = editedValue(stored[name], value)
		}
	}
	plain, _ := json.Marshal(changes) // every part is valid JSON
	return rowjson.Patched(row, plain)
}

// editedValue leaves the value as it was if the edit does not fit it. The server then refuses the edit, or merges it.
func editedValue(stored, operation json.RawMessage) json.RawMessage {
	var (
		edit struct {
			Increment *Edit[int64]  `json:"$increment"`
			Text      *Edit[[]Step] `json:"$text"`
		}
		count int64
		text  string
	)
	switch err := json.Unmarshal(operation, &edit); {
	case err != nil:
	case edit.Increment != nil && json.Unmarshal(stored, &count) == nil:
		return strconv.AppendInt(nil, count+edit.Increment.Operation, 10)
	case edit.Text != nil && json.Unmarshal(stored, &text) == nil:
		if edited, err := Apply([]rune(text), edit.Text.Operation); err == nil {
			stored, _ = json.Marshal(string(edited)) // a string always encodes
		}
	}
	return stored
}
