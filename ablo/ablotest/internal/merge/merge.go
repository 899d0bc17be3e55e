// Package merge applies edits to text and counter fields. Values and operations are JSON.
package merge

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/jsonvalue"
)

const (
	maxTextUnits = 1_000_000 // of UTF-16
	maxTextSteps = 4096
)

// textStep keeps, removes or inserts code points.
type textStep struct {
	keep, remove int64
	insert       string
	expected     string // what is removed, if the edit spells it out
}

// UnmarshalJSON reads a count to keep, a text to insert, or {"d": count or text}.
func (step *textStep) UnmarshalJSON(raw []byte) error {
	count, text := &step.keep, &step.insert
	var members map[string]json.RawMessage
	if json.Unmarshal(raw, &members) == nil && len(members) == 1 && members["d"] != nil {
		raw, count, text = members["d"], &step.remove, &step.expected
	}
	if n, err := safeInteger(raw); err == nil && n > 0 {
		*count = n
		return nil
	}
	if json.Unmarshal(raw, text) != nil || *text == "" {
		return errors.New(`a step is a positive count, a text, or either under "d"`)
	}
	step.remove = int64(utf8.RuneCountInString(step.expected))
	return nil
}

// MarshalJSON gives a removal as a count.
func (step textStep) MarshalJSON() ([]byte, error) {
	switch {
	case step.keep > 0:
		return json.Marshal(step.keep)
	case step.remove > 0:
		return json.Marshal(map[string]int64{"d": step.remove})
	}
	return json.Marshal(step.insert)
}

// textEdit walks a text from its start. What it does not reach is kept.
type textEdit []textStep

func (e textEdit) apply(value json.RawMessage) (json.RawMessage, error) {
	if err := CheckText(value); err != nil {
		return nil, err
	}
	rest := []rune(jsonvalue.Parse(string(value)).Text)
	var out strings.Builder
	for _, step := range e {
		n := step.keep + step.remove
		if n > int64(len(rest)) {
			return nil, errors.New("the edit goes past the end of the text")
		}
		if step.expected != "" && step.expected != string(rest[:n]) {
			return nil, errors.New("the edit removes text that is not there")
		}
		out.WriteString(string(rest[:step.keep]) + step.insert)
		rest = rest[n:]
	}
	return json.Marshal(out.String() + string(rest))
}

// then adds a step, joined to the last if they are of one kind.
func (e textEdit) then(step textStep) textEdit {
	last := len(e) - 1
	if last < 0 || (e[last].keep > 0) != (step.keep > 0) || (e[last].remove > 0) != (step.remove > 0) {
		return append(e, step)
	}
	e[last] = textStep{keep: e[last].keep + step.keep, remove: e[last].remove + step.remove, insert: e[last].insert + step.insert}
	return e
}

// after rewrites an edit to follow one that was accepted first. Where both
// insert at one place, the accepted text comes first.
func (e textEdit) after(accepted textEdit) textEdit {
	rest, out := slices.Clone(e), textEdit{}
	for _, other := range accepted {
		if other.insert != "" {
			out = out.then(textStep{keep: int64(utf8.RuneCountInString(other.insert))})
		}
		for span := other.keep + other.remove; span > 0 && len(rest) > 0; {
			next := &rest[0]
			part := textStep{keep: min(span, next.keep), remove: min(span, next.remove), insert: next.insert}
			if other.keep > 0 || part.insert != "" {
				out = out.then(part)
			}
			span -= part.keep + part.remove
			next.keep, next.remove = next.keep-part.keep, next.remove-part.remove
			if next.keep+next.remove == 0 {
				rest = rest[1:]
			}
		}
	}
	for _, step := range rest {
		step.expected = "" // Text has already compared it with the text that the editor saw
		out = out.then(step)
	}
	if last := len(out) - 1; last >= 0 && out[last].keep > 0 {
		return out[:last]
	}
	return out
}

// CheckText refuses a value that a text field cannot hold.
func CheckText(value json.RawMessage) error {
	v := jsonvalue.Parse(string(value))
	if v.Kind != jsonvalue.String || (len(v.Text) > maxTextUnits && len(utf16.Encode([]rune(v.Text))) > maxTextUnits) {
		return fmt.Errorf("a text is a string of at most %d UTF-16 units", maxTextUnits)
	}
	return nil
}

// Text applies to current an operation that was made at basis. The operations
// in between led from basis to current, and accepted is rewritten to follow them.
func Text(operation, basis, current json.RawMessage, between []json.RawMessage) (accepted, value json.RawMessage, err error) {
	var edit textEdit
	if err := json.Unmarshal(operation, &edit); err != nil || edit == nil || len(edit) > maxTextSteps {
		return nil, nil, errors.Join(fmt.Errorf("an operation is a list of at most %d steps", maxTextSteps), err)
	}
	value, err = edit.apply(basis)
	if err != nil {
		return nil, nil, err
	}
	if len(between) == 0 {
		return operation, value, CheckText(value)
	}
	for _, earlier := range between {
		var other textEdit
		_ = json.Unmarshal(earlier, &other) // it was accepted
		edit = edit.after(other)
	}
	value, err = edit.apply(current)
	if err != nil {
		return nil, nil, err
	}
	accepted, _ = json.Marshal(edit) // counts and text always encode
	return accepted, value, CheckText(value)
}

const maxSafeInteger = 1<<53 - 1

func safeInteger(raw json.RawMessage) (int64, error) {
	v := jsonvalue.Parse(string(raw))
	if v.Kind != jsonvalue.Number || v.Number > maxSafeInteger || v.Number < -maxSafeInteger || v.Number != float64(int64(v.Number)) {
		return 0, errors.New("a count is an integer within 2^53-1 of zero")
	}
	return int64(v.Number), nil
}

// CheckCounter refuses a value that a counter cannot hold.
func CheckCounter(value json.RawMessage) error {
	_, err := safeInteger(value)
	return err
}

// Increment adds operation to current. Sums commute, so earlier edits do not matter.
func Increment(operation, _, current json.RawMessage, _ []json.RawMessage) (accepted, value json.RawMessage, err error) {
	amount, err := safeInteger(operation)
	if err != nil {
		return nil, nil, err
	}
	count, err := safeInteger(current)
	if err != nil {
		return nil, nil, err
	}
	value = strconv.AppendInt(nil, count+amount, 10)
	return operation, value, CheckCounter(value)
}
