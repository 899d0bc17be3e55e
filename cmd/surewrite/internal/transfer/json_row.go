package transfer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/surewrite/surewrite/ablo"
)

// members keeps a row's values as they were written, so that no number is rounded.
type members map[string]json.RawMessage

// jsonRow checks an object. It keeps the bytes unless a value has to change, since a resumed import compares them.
func (r *rowReader) jsonRow(object []byte) (row record, err error) {
	values, err := r.decodeObject(object)
	if err != nil {
		return row, err
	}
	isExport := values[tenancyColumn] != nil
	if isExport {
		if err := r.leaveOutUndeclared(slices.Collect(maps.Keys(values))); err != nil {
			return row, err
		}
	}
	changed := len(r.ignored) > 0
	for name, value := range values {
		if r.ignores(name) || string(value) == null && slices.Contains(r.table.defaulted, name) {
			delete(values, name)
			changed = true
			continue
		}
		field, known := r.table.fields[name]
		if !known && r.table.declared {
			return row, fmt.Errorf("%w. Rename it, or pass --ignore %q", r.table.noSuchField(name), name)
		}
		if known && !field.IsOptional && string(value) == null {
			return row, fmt.Errorf("%s is required", name)
		}
		written := string(value)
		// A database gives its numbers as text, and v0.2.0 exported them so.
		if isExport && field.Type == "number" && value[0] == '"' {
			if number, isExact := respell(field, value); isExact {
				written = number
			}
		}
		stored, err := r.notation.jsonValue(field, written)
		if err != nil {
			return row, fmt.Errorf("%s: %.60s %w", name, value, err)
		}
		if stored != string(value) {
			values[name], changed = json.RawMessage(stored), true
		}
	}
	if id := values["id"]; id != nil && string(id) != null {
		row.id = textOf(id)
	}
	for _, name := range r.required {
		if values[name] == nil && (!r.upsert || row.id == "") {
			return row, fmt.Errorf("%s is required", name)
		}
	}
	row.data = object
	if changed {
		row.data, err = json.Marshal(values)
	}
	return row, err
}

// decodeObject refuses what encoding/json would mend in silence.
func (r *rowReader) decodeObject(object []byte) (values members, err error) {
	if err := r.checkText(string(object)); err != nil {
		return nil, err
	}
	if object[0] != '{' {
		return nil, fmt.Errorf("each row must be one JSON object, and this one starts with %.20q", object)
	}
	if err := json.Unmarshal(object, &values); err != nil {
		return nil, fmt.Errorf("each line must be one JSON object: %w", err)
	}
	if hasHalfACharacter(object) {
		return nil, errors.New(`a \u escape is half of a surrogate pair, which is no character`)
	}
	if name, repeated := repeatedName(object, values); repeated {
		return nil, fmt.Errorf("%.60q is given twice", name)
	}
	return values, nil
}

// escapes matches each escape in turn, and captures a surrogate that is not part of a pair.
var escapes = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f])|\\.`)

func hasHalfACharacter(line []byte) bool {
	return bytes.Contains(line, []byte(`\u`)) && slices.ContainsFunc(escapes.FindAllSubmatch(line, -1), func(match [][]byte) bool { return match[1] != nil })
}

// repeatedName finds a member of a valid object that decoding dropped for a later one of the same name.
func repeatedName(line []byte, values members) (name string, repeated bool) {
	if bytes.Count(line, []byte(":")) == len(values) {
		return "", false
	}
	tokens, seen := json.NewDecoder(bytes.NewReader(line)), map[string]bool{}
	_, _ = tokens.Token() // the opening brace
	for tokens.More() {
		token, _ := tokens.Token()
		name, _ = token.(string)
		if seen[name] {
			return name, true
		}
		seen[name] = true
		_ = tokens.Decode(new(json.RawMessage))
	}
	return "", false
}

// jsonValue holds a JSON value to its field's type, and returns it as it is to be stored.
func (n notation) jsonValue(field ablo.SchemaField, value string) (string, error) {
	isText := value[0] == '"'
	switch {
	case value == null:
		return value, nil
	case field.Type == "string" && !isText:
		return "", errors.New("is not text")
	case field.Type == "number" && value[0] != '-' && (value[0] < '0' || value[0] > '9'):
		return "", errors.New("is not a number such as -1234.5, with no quotes")
	case field.Type == "boolean" && !slices.Contains([]string{"true", "false"}, value):
		return "", errors.New("is not true or false")
	case field.Type == "date":
		written := textOf([]byte(value))
		date, err := n.date(written)
		if date != written {
			value = quote(date)
		}
		return value, cmp.Or(err, checkStorable(field, value))
	case len(field.EnumValues)+len(field.EnumNumbers) > 0 && !isMember(field, value):
		return "", notAMember(field)
	}
	if err := checkStorable(field, value); err != nil {
		return "", err
	}
	return storableNumbers(value)
}
