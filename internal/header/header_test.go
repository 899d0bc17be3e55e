package header

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var now = time.Date(2027, 1, 2, 9, 0, 0, 0, time.UTC)

// headers reads "Name: value" lines.
func headers(text string) http.Header {
	h := http.Header{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(line, ":")
		h.Add(name, strings.TrimSpace(value))
	}
	return h
}

func in(seconds time.Duration) time.Time { return now.Add(seconds * time.Second) }

func TestRetryAfter(t *testing.T) {
	const absent = -1
	for text, want := range map[string]time.Duration{
		"":                                       absent,
		"Retry-After: -1":                        absent,
		"Retry-After: soon":                      absent,
		"Retry-After: 1e3":                       absent,
		"Retry-After: 0":                         0,
		"Retry-After: 3":                         3 * time.Second,
		"Retry-After: 1.2":                       2 * time.Second,
		"Retry-After: 9223372037":                maxWait,
		"Retry-After: 99999999999999999999999.5": maxWait,
		"Retry-After: Sat, 02 Jan 2027 09:00:30 GMT":                                      30 * time.Second,
		"Retry-After: Sat, 02 Jan 2027 08:00:00 GMT":                                      0,
		"Retry-After: Fri, 31 Dec 9999 23:59:59 GMT":                                      maxWait,
		"Retry-After: Sat, 02 Jan 2027 08:00:05 GMT\nDate: Sat, 02 Jan 2027 08:00:00 GMT": 5 * time.Second,
	} {
		if got, ok := RetryAfter(headers(text), now); ok != (want != absent) || got != max(want, 0) {
			t.Errorf("%q: got %v, %v; want %v", text, got, ok, want)
		}
	}
}

func TestDeprecation(t *testing.T) {
	for value, want := range map[string]time.Time{"@1798880400": now, "Sat, 02 Jan 2027 09:00:00 GMT": now, "true": {}} {
		if got, ok := Deprecation(headers("Deprecation: " + value)); !ok || !got.Equal(want) {
			t.Errorf("%q: got %v, %v; want %v", value, got, ok, want)
		}
	}
	for _, value := range []string{"", "@", "@x", "false", "@99999999999999999999"} {
		if got, ok := Deprecation(headers("Deprecation: " + value)); ok {
			t.Errorf("%q: got %v", value, got)
		}
	}
}

const usual = "RateLimit-Policy: \"secret\";q=600;w=12\nRateLimit: \"secret\";r=573;t=8"

func TestParseRateLimit(t *testing.T) {
	var never time.Time
	absent := RateLimit{Limit: -1, Remaining: -1}
	for _, c := range []struct {
		name, text string
		want       RateLimit
	}{
		{"none", "", absent},
		{"malformed", "RateLimit: \"a\";r=-1;t=x,,;\"\\\nx-ratelimit-limit: many", absent},
		{"usual", usual, RateLimit{600, 573, in(8), 12 * time.Second}},
		{"policy alone", `RateLimit-Policy: "a";q=600;w=12`, RateLimit{600, -1, never, 12 * time.Second}},
		{"none left", `RateLimit: a; r=0`, RateLimit{-1, 0, never, 0}},
		{"fewest left", "RateLimit-Policy: a;q=10;w=1, b;q=99;w=60\nRateLimit: b;r=2;t=30\nRateLimit: a;r=9;t=1", RateLimit{99, 2, in(30), time.Minute}},
		{"latest reset", `RateLimit: a;r=0;t=1, b;r=0;t=50, c;r=0;t=2`, RateLimit{-1, 0, in(50), 0}},
		{"lowest rate", `RateLimit-Policy: a;q=10;w=1, b;q=60;w=60`, RateLimit{60, -1, never, time.Minute}},
		{"bytes are not requests", "RateLimit-Policy: up;q=9;qu=\"content-bytes\"\nRateLimit: up;r=1, a;r=5", RateLimit{-1, 5, never, 0}},
		{"both families", usual + "\nx-ratelimit-limit: 60\nx-ratelimit-remaining: 4\nx-ratelimit-reset: 9", RateLimit{60, 4, in(9), 0}},
		{"Unix seconds", "x-ratelimit-reset: 1798880420", RateLimit{-1, -1, in(20), 0}},
		{"Unix milliseconds", "x-ratelimit-reset: 1798880420000", RateLimit{-1, -1, in(20), 0}},
		{"server's clock behind", "x-ratelimit-reset: 2027-01-02T08:00:20Z\nDate: Sat, 02 Jan 2027 08:00:00 GMT", RateLimit{-1, -1, in(20), 0}},
		{"huge", "RateLimit: a;t=99999999999999999999", RateLimit{-1, -1, now.Add(maxWait), 0}},
	} {
		if got, ok := ParseRateLimit(headers(c.text), now); got != c.want || ok != (c.want != absent) {
			t.Errorf("%s: got %+v, %v; want %+v", c.name, got, ok, c.want)
		}
	}
}

func TestPolicies(t *testing.T) {
	got := Policies(headers(`RateLimit-Policy: "a,\";q=1";q=5, "up";qu="content-bytes";q=9`), now)
	want := []Policy{
		{`a,";q=1`, "requests", RateLimit{Limit: 5, Remaining: -1}},
		{"up", "content-bytes", RateLimit{Limit: 9, Remaining: -1}},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}

	flood := http.Header{}
	for i := range 1000 {
		flood.Add("RateLimit", strconv.Itoa(i)+";r=1")
	}
	if n := len(Policies(flood, now)); n != maxPolicies {
		t.Errorf("kept %d policies, want %d", n, maxPolicies)
	}
}

func TestReadingDoesNotAllocate(t *testing.T) {
	for _, text := range []string{"", usual, "x-ratelimit-remaining: 4\nx-ratelimit-reset: 9\nRetry-After: 1"} {
		h := headers(text)
		if n := testing.AllocsPerRun(10, func() { ParseRateLimit(h, now); RetryAfter(h, now) }); n != 0 {
			t.Errorf("%q: %v allocations", text, n)
		}
	}
}

func BenchmarkParseRateLimit(b *testing.B) {
	for name, text := range map[string]string{"absent": "Content-Type: application/json", "present": usual} {
		b.Run(name, func(b *testing.B) {
			h := headers(text)
			for b.Loop() {
				ParseRateLimit(h, now)
			}
		})
	}
}
