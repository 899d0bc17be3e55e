package rowjson

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"
)

var timeType = reflect.TypeFor[time.Time]()

var errYearOutOfRange = errors.New("the time is outside the years 1 to 9999, once it is in UTC and rounded to microseconds as the database stores it")

// zoneless is how Postgres prints a timestamp that has no zone, but for the T.
const zoneless = "2006-01-02T15:04:05"

// dateLayouts are RFC 3339 and the ways in which Postgres prints a timestamptz and a date.
var dateLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z07", time.DateOnly, "2006-01-02T15:04:05Z07:00:00"}

// ParseTime reads a time in any spelling that a database gives.
// Guess: one with no zone is in UTC, which is how two of the vendor's three adapters read it.
func ParseTime(text string) (time.Time, bool) {
	if len(text) < len(time.DateOnly) || text[len("2006")] != '-' {
		return time.Time{}, false
	}
	if date, err := time.Parse(zoneless, strings.Replace(text, " ", "T", 1)); err == nil {
		return date, true
	}
	return parseUnambiguous(text)
}

// parseUnambiguous declines a time of day with no zone, which a database would take to be in its own.
func parseUnambiguous(text string) (time.Time, bool) {
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range dateLayouts {
		if date, err := time.Parse(layout, text); err == nil {
			return date, true
		}
	}
	return time.Time{}, false
}

// checkYears refuses a time that Postgres would refuse, or store in a year that cannot be read back.
// It takes one value, or a row's fields. Deeper values are in a JSON column, which keeps any text.
func checkYears(encoded []byte) error {
	switch {
	case !bytes.Contains(encoded, []byte(`"000`)) && !bytes.Contains(encoded, []byte(`"9999-`)):
	case encoded[0] == '{':
		for m := range membersOf(encoded) {
			if isYearOutOfRange(m.value) {
				return &FieldError{unquote(m.name), errYearOutOfRange}
			}
		}
	case isYearOutOfRange(encoded):
		return errYearOutOfRange
	}
	return nil
}

func isYearOutOfRange(value []byte) bool {
	if value[0] != '"' {
		return false
	}
	date, isTime := ParseTime(unquote(value))
	stored := date.UTC().Round(time.Microsecond)
	return isTime && (date.Year() < 1 || stored.Year() < 1 || stored.Year() > 9999)
}

// hasOddZone finds the local mean times that zones kept until 1972. RFC 3339 has no room for their seconds.
func hasOddZone(t time.Time) bool {
	_, offset := t.Zone()
	return offset%60 != 0
}

// mayHaveOddZone picks out a time whose offset is not one in use today, or that is too old to be sure.
func mayHaveOddZone(quoted []byte) bool {
	end := len(quoted) - 1
	if end < len(`"2006-01-02T15:04:05+07:00`) || quoted[11] != 'T' || quoted[end-3] != ':' {
		return false
	}
	return string(quoted[1:5]) < "1973" || !slices.Contains([]string{"00", "30", "45"}, string(quoted[end-2:end]))
}

func sameInstant(a, b string) bool {
	dateA, okA := ParseTime(a)
	dateB, okB := ParseTime(b)
	return okA && okB && dateA.Equal(dateB)
}

// rfc3339 gives the JSON from which a time.Time reads date.
func rfc3339(date time.Time) []byte {
	if hasOddZone(date) {
		date = date.UTC()
	}
	return date.AppendFormat(nil, `"`+time.RFC3339Nano+`"`)
}

// wrapsTime reports whether t is a struct around a time, such as an optional value, that reads from a string.
func wrapsTime(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || !hasOwnDecoding(t) {
		return false
	}
	for f := range t.Fields() {
		if pointee(f.Type) == timeType {
			return true
		}
	}
	return false
}
