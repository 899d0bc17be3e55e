package ablo

import (
	"net/http"
	"time"

	"github.com/surewrite/surewrite/internal/header"
)

// Response describes how a call went on the wire. Its methods read the headers
// of the last reply, and report false for one that is absent or malformed.
type Response struct {
	// Status is the HTTP status of the last reply, or zero if none came.
	Status int
	// Attempts is how many requests were sent.
	Attempts int
	// RequestID identifies the request to Ablo's support.
	RequestID string
	// IdempotencyKey is the key that a write was sent under.
	IdempotencyKey string
	// Header holds the headers of the last reply.
	Header http.Header
}

// Usage is the billing meter, which counts operations in the current period.
type Usage struct {
	// Limit is the period's allowance, Used its spent part and Remaining the rest; -1 if not stated.
	Limit, Used, Remaining int64
	// Reset is when the next period begins; zero if not stated.
	Reset time.Time
}

// ParseUsage reads the X-Usage-* headers of a metered reply. It reports false
// if there is none.
func ParseUsage(h http.Header) (Usage, bool) {
	u := Usage{
		Limit:     header.Count(h, "X-Usage-Limit"),
		Used:      header.Count(h, "X-Usage-Used"),
		Remaining: header.Count(h, "X-Usage-Remaining"),
	}
	if reset, ok := header.Text(h, "X-Usage-Reset"); ok {
		u.Reset, _ = time.Parse(time.RFC3339, reset) // zero if malformed
	}
	return u, u != Usage{Limit: -1, Used: -1, Remaining: -1}
}

// RateLimit is a short-term allowance and what is left of it.
type RateLimit struct {
	// Limit is the allowance and Remaining its unspent part; -1 if not stated.
	Limit, Remaining int64
	// Reset is when the allowance refills; zero if not stated. It is counted from
	// the reply's Date header, or from the time of reading if there is none.
	Reset time.Time
	// Window is the span that Limit applies to; zero if not stated.
	Window time.Duration
}

// RateLimitPolicy is one of the limits that a reply names.
type RateLimitPolicy struct {
	// Name is the server's name for the limit, such as "secret". The limit in
	// the x-ratelimit-* headers has none.
	Name string
	// Unit is what the limit counts: "requests" unless the server says otherwise.
	Unit string
	RateLimit
}

// ParseRateLimit reads the RateLimit, RateLimit-Policy and x-ratelimit-*
// headers. Of several limits on requests it returns the one with the fewest
// left. It reports false if there is none.
func ParseRateLimit(h http.Header) (RateLimit, bool) {
	limit, ok := header.ParseRateLimit(h, header.Date(h, time.Now()))
	return RateLimit(limit), ok
}

// ParseRateLimitPolicies returns every limit in the headers that
// [ParseRateLimit] reads, including those that count something other than
// requests. It reports false if there is none.
func ParseRateLimitPolicies(h http.Header) ([]RateLimitPolicy, bool) {
	var policies []RateLimitPolicy
	for _, p := range header.Policies(h, header.Date(h, time.Now())) {
		policies = append(policies, RateLimitPolicy{Name: p.Name, Unit: p.Unit, RateLimit: RateLimit(p.RateLimit)})
	}
	return policies, policies != nil
}

// Usage returns the billing meter; see [ParseUsage].
func (r Response) Usage() (Usage, bool) { return ParseUsage(r.Header) }

// RateLimit returns the tightest limit on requests; see [ParseRateLimit].
func (r Response) RateLimit() (RateLimit, bool) { return ParseRateLimit(r.Header) }

// RateLimitPolicies returns every limit; see [ParseRateLimitPolicies].
func (r Response) RateLimitPolicies() ([]RateLimitPolicy, bool) {
	return ParseRateLimitPolicies(r.Header)
}

// RetryAfter returns how long the server asked the caller to wait.
func (r Response) RetryAfter() (time.Duration, bool) { return header.RetryAfter(r.Header, time.Now()) }

// ServerRequestID returns the X-Request-Id header of the reply.
func (r Response) ServerRequestID() (string, bool) { return header.Text(r.Header, "X-Request-Id") }

// Version returns Ablo-Version, the date of the contract served, such as "2026-08-15".
func (r Response) Version() (string, bool) { return header.Text(r.Header, "Ablo-Version") }

// ProtocolVersion returns Ablo-Protocol-Version, the number of the wire protocol.
func (r Response) ProtocolVersion() (int64, bool) {
	version := header.Count(r.Header, "Ablo-Protocol-Version")
	return version, version >= 0
}

// AuthFailure returns X-Auth-Failure, the error code of a refused credential.
func (r Response) AuthFailure() (string, bool) { return header.Text(r.Header, "X-Auth-Failure") }

// ETag returns the entity tag as it was sent, quotes included.
func (r Response) ETag() (string, bool) { return header.Text(r.Header, "Etag") }

// Deprecation returns when the route was or will be deprecated. The time is
// zero if the server says only that it is.
func (r Response) Deprecation() (time.Time, bool) { return header.Deprecation(r.Header) }

// Sunset returns when the route will stop answering.
func (r Response) Sunset() (time.Time, bool) { return header.Sunset(r.Header) }
