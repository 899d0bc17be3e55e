package transfer

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

const null = "null"

// notation says how to read the cells that people write in more than one way. Zero means not stated.
type notation struct {
	decimal string // "." or ","
	dates   string // "dmy" or "mdy"
	zone    *time.Location
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

// value returns a cell as JSON of the field's type. An empty cell is null, except in a required text field.
func (n notation) value(field ablo.SchemaField, cell string) (string, error) {
	if field.Type == "string" || field.Type == "" {
		if cell == "" && (field.IsOptional || field.Type == "") {
			return null, nil
		}
		return quote(unguard(cell)), nil
	}
	if cell != "" && slices.Contains(field.EnumValues, unguard(cell)) {
		return quote(unguard(cell)), nil
	}
	cell = strings.TrimSpace(cell)
	if cell == "" {
		return null, nil
	}
	switch field.Type {
	case "number":
		return n.number(cell)
	case "boolean":
		return boolean(cell)
	case "date":
		date, err := n.date(cell)
		return quote(date), err
	case "enum":
		return n.member(field, cell)
	}
	if !json.Valid([]byte(cell)) {
		return "", errors.New("is not JSON")
	}
	// Valid JSON has line ends only between its tokens.
	return storableNumbers(strings.NewReplacer("\n", " ", "\r", " ").Replace(cell))
}

func boolean(cell string) (string, error) {
	switch strings.ToLower(cell) {
	case "true", "t", "yes", "y", "1":
		return "true", nil
	case "false", "f", "no", "n", "0":
		return "false", nil
	}
	return "", errors.New("is not true or false")
}

func (n notation) member(field ablo.SchemaField, cell string) (string, error) {
	if len(field.EnumValues)+len(field.EnumNumbers) == 0 {
		return quote(unguard(cell)), nil
	}
	for _, plain := range []func(string) string{strings.ToLower, joinWords} {
		alike := slices.DeleteFunc(slices.Clone(field.EnumValues), func(member string) bool { return plain(member) != plain(cell) })
		if len(alike) == 1 {
			return quote(alike[0]), nil
		}
	}
	if number, err := n.number(cell); err == nil && isMember(field, number) {
		return number, nil
	}
	return "", notAMember(field)
}

var breakAfterWord = regexp.MustCompile(`(\pL)[ _-]\b`)

// joinWords makes "In progress" and "in_progress" the same, and keeps "A-" apart from "A" and "1-2" from "12".
func joinWords(text string) string {
	return strings.ToLower(breakAfterWord.ReplaceAllString(strings.ReplaceAll(text, "_", " "), "$1"))
}

func isMember(field ablo.SchemaField, value string) bool {
	if number, err := strconv.ParseFloat(value, 64); err == nil {
		return slices.Contains(field.EnumNumbers, number)
	}
	var text string
	return json.Unmarshal([]byte(value), &text) == nil && slices.Contains(field.EnumValues, text)
}

func notAMember(field ablo.SchemaField) error {
	members := slices.Clone(field.EnumValues)
	for _, number := range field.EnumNumbers {
		members = append(members, fmt.Sprint(number))
	}
	return fmt.Errorf("is not one of %s", strings.Join(members, ", "))
}
