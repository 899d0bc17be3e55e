package ablotest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"unicode/utf8"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest/internal/jsonvalue"
)

// ReadSchema returns the models in a file that ablogen -save wrote, for
// [WithSchema]. A byte order mark and Windows line ends are accepted.
// The error for a file that holds no usable schema matches [ablo.ErrInvalid].
func ReadSchema(path string) ([]Model, error) {
	data, err := os.ReadFile(path) //nolint:gosec // The caller names the file.
	if err != nil {
		return nil, fmt.Errorf("ablotest: %w", err)
	}
	models, err := parseSchema(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil {
		return nil, fmt.Errorf("ablotest: the schema in %s: %w: %w", path, ablo.ErrInvalid, err)
	}
	return models, nil
}

func parseSchema(data []byte) ([]Model, error) {
	if !utf8.Valid(data) || bytes.ContainsRune(data, 0) {
		return nil, errors.New("it is UTF-16 or otherwise not UTF-8; save it again as UTF-8")
	}
	var saved struct {
		Models []Model `json:"models"`
	}
	if err := json.Unmarshal(data, &saved); err != nil {
		return nil, err
	}
	if len(saved.Models) == 0 { // WithSchema would then accept every write
		return nil, errors.New("it has no models")
	}
	return saved.Models, checkModels(saved.Models)
}

// plainField is a Field without its JSON methods.
type plainField Field

// members lists both kinds of enum member as JSON.
func (f Field) members() []json.RawMessage {
	var members []json.RawMessage
	for _, text := range f.Enum {
		members = append(members, quote(text))
	}
	for _, number := range f.NumberEnum {
		members = append(members, fmt.Append(nil, number))
	}
	return members
}

// MarshalJSON gives the field as Ablo serves it.
func (f Field) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		plainField
		Members []json.RawMessage `json:"enumValues,omitempty"`
	}{plainField(f), f.members()})
}

// UnmarshalJSON reads a field as Ablo serves it.
func (f *Field) UnmarshalJSON(data []byte) error {
	var served struct {
		plainField
		Members []json.RawMessage `json:"enumValues"`
	}
	if err := json.Unmarshal(data, &served); err != nil {
		return err
	}
	*f = Field(served.plainField)
	for _, raw := range served.Members {
		switch member := jsonvalue.Parse(string(raw)); member.Kind {
		case jsonvalue.String:
			f.Enum = append(f.Enum, member.Text)
		case jsonvalue.Number:
			f.NumberEnum = append(f.NumberEnum, member.Number)
		default:
			return fmt.Errorf("the enum member %s is neither a string nor a number", raw)
		}
	}
	return nil
}
