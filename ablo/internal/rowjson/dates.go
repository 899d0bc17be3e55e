package rowjson

import (
	"reflect"
	"slices"
	"strings"
	"time"
)

var timeType = reflect.TypeFor[time.Time]()

// dateLayouts are RFC 3339 and the ways in which Postgres prints a timestamptz
// and a date. A time of day with no zone is left out: it names no instant.
var dateLayouts = []string{"2006-01-02T15:04:05Z07", time.RFC3339, time.DateOnly, "2006-01-02T15:04:05Z07:00:00"}

func parseDate(text string) (time.Time, bool) {
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range dateLayouts {
		if date, err := time.Parse(layout, text); err == nil {
			return date, true
		}
	}
	return time.Time{}, false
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
	dateA, okA := parseDate(a)
	dateB, okB := parseDate(b)
	return okA && okB && dateA.Equal(dateB)
}

// respellDates rewrites in RFC 3339 each date in data that a value of type t reads into a time.Time.
func respellDates(data []byte, t reflect.Type) (respelled []byte, changed bool) {
	copied := 0
	eachDate(parse(data), t, func(n *node) {
		date, ok := parseDate(unquote(n.raw))
		if !ok {
			return
		}
		if hasOddZone(date) {
			date = date.UTC()
		}
		respelled = append(respelled, data[copied:n.offset]...)
		respelled = date.AppendFormat(respelled, `"`+time.RFC3339Nano+`"`)
		copied = n.offset + len(n.raw)
	})
	if copied == 0 {
		return data, false
	}
	return append(respelled, data[copied:]...), true
}

// eachDate visits, in order, the strings in n that decode into a time.Time.
func eachDate(n *node, t reflect.Type, visit func(*node)) {
	t = pointee(t)
	// A type of the caller's that reads the value as it is may depend on its spelling.
	if t != timeType && hasOwnDecoding(t) && decodesAs(n.raw, t) {
		return
	}
	if n.isString() && (t == timeType || wrapsTime(t)) {
		visit(n)
	}
	for _, child := range n.children {
		if inner, _ := typeIn(t, child); inner != nil {
			eachDate(child, inner, visit)
		}
	}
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
