package header

import (
	"fmt"
	"math/big"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"
)

func FuzzAnyValue(f *testing.F) {
	for _, value := range []string{"12", "0.5", "99999999999999999999", "@1700000000", "Sun, 06 Nov 1994 08:49:37 GMT", "2027-01-01T00:00:00Z", `"a,\"";q=5;w=1, b;r=0;t=9`} {
		f.Add(value)
	}
	decimal := regexp.MustCompile(`^\d+(\.\d+)?$`)
	f.Fuzz(func(t *testing.T, value string) {
		h := http.Header{}
		for _, name := range []string{"Retry-After", "Deprecation", "RateLimit", "RateLimit-Policy", "X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset"} {
			h.Set(name, value)
		}
		wait, ok := RetryAfter(h, now)
		if wait < 0 || wait > maxWait {
			t.Errorf("Retry-After gives %v", wait)
		}
		if text := strings.TrimSpace(value); decimal.MatchString(text) {
			exact, _ := new(big.Rat).SetString(text)
			seconds := int64(wait / time.Second)
			early := wait < maxWait && big.NewRat(seconds, 1).Cmp(exact) < 0
			if !ok || early || big.NewRat(seconds-1, 1).Cmp(exact) >= 0 {
				t.Errorf("Retry-After gives %v, %t; want it rounded up to a second", wait, ok)
			}
		}
		if at, _ := Deprecation(h); at.Year() > 9999 {
			t.Errorf("Deprecation gives %v", at)
		}
		tightest, _ := ParseRateLimit(h, now)
		for _, p := range Policies(h, now) {
			if p.Unit == requestUnit && p.Remaining >= 0 && (tightest.Remaining < 0 || p.Remaining < tightest.Remaining) {
				t.Errorf("%+v is tighter than %+v", p, tightest)
			}
		}
	})
}

func FuzzPolicyRoundTrip(f *testing.F) {
	f.Add(`a,";q=1\`, uint32(600), uint32(5), uint16(12), uint16(8))
	f.Fuzz(func(t *testing.T, name string, limit, remaining uint32, window, reset uint16) {
		quoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(name) + `"`
		got := Policies(http.Header{
			"Ratelimit-Policy": {fmt.Sprintf("%s;q=%d;w=%d", quoted, limit, window)},
			"Ratelimit":        {fmt.Sprintf("%s; r=%d; t=%d", quoted, remaining, reset)},
		}, now)
		want := Policy{name, requestUnit, RateLimit{int64(limit), int64(remaining), now.Add(time.Duration(reset) * time.Second), time.Duration(window) * time.Second}}
		if len(got) != 1 || got[0] != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
