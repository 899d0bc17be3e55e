package ablotest

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"
)

// valueKind ranks values of different types. Guess: nulls sort last, as in PostgreSQL.
type valueKind uint8

const (
	kindBool valueKind = iota
	kindNumber
	kindString
	kindComposite
	kindNull
)

// value is a field in comparable form.
type value struct {
	kind   valueKind
	number float64
	text   string
}

// parseValue reads JSON that is known to be valid.
func parseValue(raw string) value {
	switch raw[0] {
	case 'n':
		return value{kind: kindNull}
	case 't', 'f':
		return value{kind: kindBool, text: raw}
	case '{', '[':
		return value{kind: kindComposite, text: raw}
	case '"':
		if !strings.Contains(raw, `\`) {
			return textValue(raw[1 : len(raw)-1])
		}
		var text string
		_ = json.Unmarshal([]byte(raw), &text)
		return textValue(text)
	}
	number, _ := strconv.ParseFloat(raw, 64) // out of range gives an infinity, which sorts well
	return value{kind: kindNumber, number: number}
}

// textValue reads an RFC 3339 time as an instant, as a date column would.
func textValue(text string) value {
	v := value{kind: kindString, text: text}
	if len(text) >= len("2006-01-02T15:04:05Z") && text[10] == 'T' {
		if at, err := time.Parse(time.RFC3339, text); err == nil {
			v.number = float64(at.UnixMicro())
		}
	}
	return v
}

// Guess: text sorts by bytes; a database's collation may differ.
func (v value) compare(other value) int {
	if order := cmp.Or(cmp.Compare(v.kind, other.kind), cmp.Compare(v.number, other.number)); order != 0 || v.number != 0 {
		return order
	}
	return strings.Compare(v.text, other.text)
}
