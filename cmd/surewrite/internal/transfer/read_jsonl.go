package transfer

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/surewrite/surewrite/ablo"
)

// members keeps a row's values as they were written, so that no number is rounded.
type members map[string]json.RawMessage

func (r *rowReader) readJSONLines(text *bufio.Reader) error {
	for number := 1; ; number++ {
		line, end := text.ReadBytes('\n')
		if end != nil && !errors.Is(end, io.EOF) {
			return end
		}
		if line = bytes.TrimSpace(line); len(line) > 0 {
			row, fault := r.jsonRow(line)
			row.line = number
			if fault != nil {
				fault = fmt.Errorf("line %d: %w", number, fault)
			}
			if err := r.accept(row, fault); err != nil {
				return err
			}
		}
		if end != nil {
			return nil
		}
	}
}

func (r *rowReader) jsonRow(line []byte) (row record, err error) {
	var values members
	if !utf8.Valid(line) {
		return row, errNotUTF8
	}
	if line[0] != '{' {
		return row, fmt.Errorf("each line must be one JSON object, and this one starts with %.20q", line)
	}
	if err := json.Unmarshal(line, &values); err != nil {
		return row, fmt.Errorf("each line must be one JSON object: %w", err)
	}
	if hasHalfACharacter(line) {
		return row, errors.New(`a \u escape is half of a surrogate pair, which is no character`)
	}
	if name, repeated := repeatedName(line, values); repeated {
		return row, fmt.Errorf("%.60q is given twice", name)
	}
	if values[tenancyColumn] != nil {
		r.leaveOutBookkeeping()
	}
	for _, name := range r.needed {
		if value := values[name]; value == nil || string(value) == null {
			return row, fmt.Errorf("%s is required", name)
		}
	}
	for name, value := range values {
		field, known := r.table.fields[name]
		switch {
		case r.ignores(name):
		case !known && r.table.declared:
			return row, fmt.Errorf("%w. Rename it, or pass --ignore %q", r.table.noSuchField(name), name)
		case known && !field.IsOptional && string(value) == null:
			return row, fmt.Errorf("%s is required", name)
		default:
			if err := checkValue(field, string(value)); err != nil {
				return row, fmt.Errorf("%s: %.60s %w", name, value, err)
			}
		}
	}
	row.data = line
	given := len(values)
	maps.DeleteFunc(values, func(name string, value json.RawMessage) bool {
		return r.ignores(name) || string(value) == null && slices.Contains(r.table.defaulted, name)
	})
	// With --ignore every row is encoded anew, since a resumed import compares the bytes.
	if len(r.ignored) > 0 || len(values) < given {
		row.data, err = json.Marshal(values)
	}
	if id := values["id"]; id != nil {
		err = errors.Join(err, json.Unmarshal(id, &row.id))
	}
	if row.id == "" && r.upsert {
		return row, errors.New("id is required")
	}
	return row, err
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

// checkValue holds a JSON value to its field's type.
func checkValue(field ablo.SchemaField, value string) error {
	isText := value[0] == '"'
	switch {
	case value == null:
		return nil
	case field.Type == "string" && !isText:
		return errors.New("is not text")
	case field.Type == "number" && value[0] != '-' && (value[0] < '0' || value[0] > '9'):
		return errors.New("is not a number")
	case field.Type == "boolean" && !slices.Contains([]string{"true", "false"}, value):
		return errors.New("is not true or false")
	case field.Type == "date" && (!isText || !startsWithISODay(value[1:])):
		return errors.New("is not a date such as 2027-04-03 or 2027-04-03T09:30:00Z")
	case len(field.EnumValues)+len(field.EnumNumbers) > 0 && !isMember(field, value):
		return notAMember(field)
	}
	return cmp.Or(checkNumbers(value), checkStorable(field, value))
}

func startsWithISODay(text string) bool {
	_, err := time.Parse(time.DateOnly, text[:min(len(text), len(time.DateOnly))])
	return err == nil
}
