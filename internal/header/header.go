// Package header reads the timing and rate-limit headers of an HTTP reply. It
// knows no particular API. A malformed value reads as absent.
package header

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	// maxWait keeps a hostile number of seconds from overflowing a Duration.
	maxWait = 365 * 24 * time.Hour
	// maxUnix is the last second of the year 9999.
	maxUnix = 253402300799
)

// Text returns the first value of a header, if it is not blank.
func Text(h http.Header, name string) (string, bool) {
	value := strings.TrimSpace(h.Get(name))
	return value, value != ""
}

// Count returns the whole number in a header, or -1 if there is none.
func Count(h http.Header, name string) int64 {
	value, _ := Text(h, name)
	return count(value)
}

// Date returns the server's time of the reply, or fallback if it gave none.
func Date(h http.Header, fallback time.Time) time.Time {
	if date, ok := httpDate(h, "Date"); ok {
		return date
	}
	return fallback
}

// RetryAfter returns how long the server asks the caller to wait, at most a
// year. A date is measured against the reply's Date header, so that a wrong
// local clock does no harm, and against now if there is none.
func RetryAfter(h http.Header, now time.Time) (time.Duration, bool) {
	value, _ := Text(h, "Retry-After")
	if n := wholeSeconds(value); n >= 0 {
		return duration(n), true
	}
	if at, ok := httpDate(h, "Retry-After"); ok {
		return min(max(at.Sub(Date(h, now)), 0), maxWait), true
	}
	return 0, false
}

// Deprecation returns when the route was or will be deprecated (RFC 9745). The
// older form "true" names no time and gives the zero time.
func Deprecation(h http.Header) (time.Time, bool) {
	value, _ := Text(h, "Deprecation")
	if digits, ok := strings.CutPrefix(value, "@"); ok {
		if n := count(digits); n >= 0 && n <= maxUnix {
			return time.Unix(n, 0).UTC(), true
		}
	}
	if strings.EqualFold(value, "true") {
		return time.Time{}, true
	}
	return httpDate(h, "Deprecation")
}

// Sunset returns when the route will stop answering (RFC 8594).
func Sunset(h http.Header) (time.Time, bool) { return httpDate(h, "Sunset") }

func httpDate(h http.Header, name string) (time.Time, bool) {
	value, ok := Text(h, name)
	if !ok {
		return time.Time{}, false
	}
	t, err := http.ParseTime(value)
	return t, err == nil
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// count reads decimal digits, and gives -1 for anything else.
func count(s string) int64 {
	if !isDigits(s) {
		return -1
	}
	n, _ := strconv.ParseInt(s, 10, 64) // too many digits give the largest int64
	return n
}

// wholeSeconds is count with a fraction allowed and rounded up, so that nobody comes back early.
func wholeSeconds(s string) int64 {
	whole, fraction, hasFraction := strings.Cut(s, ".")
	n := count(whole)
	switch {
	case n < 0, hasFraction && !isDigits(fraction):
		return -1
	case n < math.MaxInt64 && strings.Trim(fraction, "0") != "":
		return n + 1
	}
	return n
}

func duration(seconds int64) time.Duration {
	return time.Duration(min(seconds, int64(maxWait/time.Second))) * time.Second
}
