package ablo_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/surewrite/surewrite/ablo"
)

func TestResponseReaders(t *testing.T) {
	full := ablo.Response{Header: http.Header{}}
	for name, value := range map[string]string{
		"Date":                  "Sat, 02 Jan 2027 09:00:00 GMT",
		"X-Usage-Limit":         "100",
		"X-Usage-Used":          "93",
		"X-Usage-Remaining":     "7",
		"X-Usage-Reset":         "2027-02-01T00:00:00.000Z",
		"RateLimit-Policy":      `"secret";q=600;w=12`,
		"RateLimit":             `"secret";r=573;t=8`,
		"Retry-After":           "3",
		"X-Request-Id":          "req_1",
		"Ablo-Version":          "2026-09-20",
		"Ablo-Protocol-Version": "1",
		"X-Auth-Failure":        "apikey_expired",
		"ETag":                  `W/"7"`,
		"Deprecation":           "@86400",
		"Sunset":                "Thu, 01 Jul 2027 00:00:00 GMT",
	} {
		full.Header.Set(name, value)
	}
	checkReader(t, full, ablo.Response.Usage, "{100 93 7 2027-02-01 00:00:00 +0000 UTC}")
	checkReader(t, full, ablo.Response.RateLimit, "{600 573 2027-01-02 09:00:08 +0000 UTC 12s}")
	checkReader(t, full, ablo.Response.RateLimitPolicies, "[{secret requests {600 573 2027-01-02 09:00:08 +0000 UTC 12s}}]")
	checkReader(t, full, ablo.Response.RetryAfter, "3s")
	checkReader(t, full, ablo.Response.ServerRequestID, "req_1")
	checkReader(t, full, ablo.Response.Version, "2026-09-20")
	checkReader(t, full, ablo.Response.ProtocolVersion, "1")
	checkReader(t, full, ablo.Response.AuthFailure, "apikey_expired")
	checkReader(t, full, ablo.Response.ETag, `W/"7"`)
	checkReader(t, full, ablo.Response.Deprecation, "1970-01-02 00:00:00 +0000 UTC")
	checkReader(t, full, ablo.Response.Sunset, "2027-07-01 00:00:00 +0000 UTC")
}

func checkReader[T any](t *testing.T, full ablo.Response, read func(ablo.Response) (T, bool), want string) {
	t.Helper()
	if got, ok := read(full); !ok || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v; want %s", got, ok, want)
	}
	if got, ok := read(ablo.Response{}); ok {
		t.Errorf("read %v from no headers", got)
	}
}

func ExampleParseUsage() {
	h := http.Header{}
	h.Set("X-Usage-Remaining", "0")

	usage, ok := ablo.ParseUsage(h)
	fmt.Println(ok, usage.Remaining, usage.Limit) // a count that was not stated is -1
	// Output: true 0 -1
}
