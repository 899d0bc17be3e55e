package pipeline

import (
	"cmp"
	"encoding/json"
	"net/http"
)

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
