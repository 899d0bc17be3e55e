package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"
)

// Kind says what a second copy of a request would do.
type Kind int

const (
	// Read changes nothing.
	Read Kind = iota
	// Keyed is a write that its idempotency key makes safe to resend.
	Keyed
	// Repeatable is a write that does no harm when it runs twice.
	Repeatable
	// Once is a write that is resent only if nothing can have run.
	Once
)

// Policy is an API's reading of its own routes and answers.
type Policy interface {
	// Kind classifies a route. The path is escaped and starts after "/api/".
	Kind(method, path string) Kind
	// Judge reads an answer outside 2xx.
	Judge(ctx context.Context, refusal Refusal) Verdict
}

// Refusal is an answer outside 2xx, with what a policy needs to judge it.
type Refusal struct {
	Reply
	Kind     Kind
	Key      string
	Sent     []byte    // the request body
	Previous error     // what the attempt before this one ended with
	InDoubt  bool      // an earlier attempt, or the call that this one resumes, may have been applied
	Via      *Pipeline // for a look-up under the same credential
}

// Doubt grades the reasons to think that a write may have been applied.
type Doubt int

const (
	// NoDoubt means that nothing was applied.
	NoDoubt Doubt = iota
	// EarlierCall means that the call resumes one whose outcome was unknown.
	EarlierCall
	// KeyBusy means that the server is occupied with the key: an earlier run
	// of the same call may be at work.
	KeyBusy
	// MayHaveRun means that an attempt of this call may have been applied.
	MayHaveRun
	// Accepted means that the server took the write and has yet to confirm it.
	Accepted
)

// Verdict is what a failed attempt means for its call.
type Verdict struct {
	// Err is what the caller sees if the call ends here.
	Err error
	// Resend allows another attempt, after at least RetryAfter.
	Resend     bool
	RetryAfter time.Duration
	// Confirms asks for one more attempt at once, outside the retry policy, to
	// confirm what the policy has just found out.
	Confirms bool
	// Expired says that the credential ran out, and a renewed one may do.
	Expired bool
	// Raises is the doubt that this attempt leaves.
	Raises Doubt
	// Settles is the highest earlier doubt that this attempt disproves.
	Settles Doubt
	// KeySpent says that repeating the call under its key is no way to go on.
	KeySpent bool
	// KeyStuck says that the server will run nothing more under the key.
	KeyStuck bool
}

// statusClientClosed is what proxies answer when they stop waiting for the server.
const statusClientClosed = 499

// IsTransient reports whether a status, with nothing more known, is worth another attempt.
func IsTransient(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests, statusClientClosed:
		return true
	case http.StatusNotImplemented, http.StatusHTTPVersionNotSupported:
		return false
	}
	return status >= 500
}

// DoubtOf returns the doubt that a status outside 2xx leaves, with nothing more known.
func DoubtOf(status int) Doubt {
	switch status {
	// 302 and 303 are how a web server answers a POST that it has run.
	case http.StatusFound, http.StatusSeeOther, http.StatusRequestTimeout, statusClientClosed:
		return MayHaveRun
	}
	if status >= 500 || status < 200 {
		return MayHaveRun
	}
	return NoDoubt
}

// Summary describes an answer that is not in the API's error format.
func (r Reply) Summary() string {
	if r.Status/100 == 3 {
		return "redirects are not followed: check the base URL"
	}
	return cmp.Or(OneLine(string(r.Body[:min(len(r.Body), 200)])), "the reply is empty")
}

// ReadNestedError fills in an error envelope that has no code from its "error"
// member, which may be a code or an envelope of its own.
func ReadNestedError[E any](nested json.RawMessage, code *string, envelope *E) {
	if *code == "" {
		if err := json.Unmarshal(nested, code); err != nil {
			_ = json.Unmarshal(nested, envelope)
		}
	}
	// Gateways put a phrase such as "Bad Gateway" there.
	if *code != "" && (!isVisibleASCII(*code) || len(*code) > 200) {
		*code = ""
	}
}
