// Package jsonvalue orders JSON values as a database column would.
package jsonvalue

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"
)

// Kind ranks values of different types. Guess: nulls sort last, as in PostgreSQL.
type Kind uint8

// The kinds, in sort order.
const (
	Bool Kind = iota
	Number
	String
	Composite
	Null
)

// Value is a field in comparable form.
type Value struct {
	Kind   Kind
	Number float64
	Text   string
}

// Parse reads JSON that is known to be valid.
func Parse(raw string) Value {
	switch raw[0] {
	case 'n':
		return Value{Kind: Null}
	case 't', 'f':
		return Value{Kind: Bool, Text: raw}
	case '{', '[':
		return Value{Kind: Composite, Text: raw}
	case '"':
		if !strings.Contains(raw, `\`) {
			return FromText(raw[1 : len(raw)-1])
		}
		var text string
		_ = json.Unmarshal([]byte(raw), &text)
		return FromText(text)
	}
	number, _ := strconv.ParseFloat(raw, 64) // out of range gives an infinity, which sorts well
	return Value{Kind: Number, Number: number}
}

// FromText reads an RFC 3339 time as an instant, as a date column would.
func FromText(text string) Value {
	v := Value{Kind: String, Text: text}
	if len(text) >= len("2006-01-02T15:04:05Z") && text[10] == 'T' {
		if at, err := time.Parse(time.RFC3339, text); err == nil {
			v.Number = float64(at.UnixMicro())
		}
	}
	return v
}

// Compare returns -1, 0 or 1. Guess: text sorts by bytes; a database's collation may differ.
func (v Value) Compare(other Value) int {
	if order := cmp.Or(cmp.Compare(v.Kind, other.Kind), cmp.Compare(v.Number, other.Number)); order != 0 || v.Number != 0 {
		return order
	}
	return strings.Compare(v.Text, other.Text)
}
