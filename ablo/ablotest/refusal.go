package ablotest

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"strconv"
	"time"
)

// object is a JSON object in a reply.
type object = map[string]any

// refusal is an error answer.
type refusal struct {
	status     int
	code       string
	message    string
	details    object // sent beside the envelope's own members
	retryAfter time.Duration
}

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status: status, code: code, message: fmt.Sprintf(format, args...)}
}

// invalid is a 400 that blames one parameter.
func invalid(code, param, format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, code, format, args...).with("param", param)
}

func (r *refusal) with(name string, detail any) *refusal {
	if r.details == nil {
		r.details = object{}
	}
	r.details[name] = detail
	return r
}

func (r *refusal) errorType() string {
	switch r.code {
	case "stale_context":
		return "AbloStaleContextError"
	case "entity_claimed", "claim_conflict", "claim_lost", "fence_token_stale": // Guess: not published for the last.
		return "AbloClaimedError"
	case "idempotency_conflict", "idempotency_key_expired", "source_transport_pinned":
		return "AbloIdempotencyError" // Guess: published for the first only.
	}
	switch r.status {
	case http.StatusUnauthorized:
		return "AbloAuthenticationError"
	case http.StatusForbidden:
		return "AbloPermissionError"
	case http.StatusNotFound:
		return "AbloNotFoundError"
	case http.StatusTooManyRequests:
		return "AbloRateLimitError"
	}
	if r.status >= http.StatusInternalServerError {
		return "AbloServerError"
	}
	return "AbloValidationError"
}

func (r *refusal) envelope(requestID string) object {
	envelope := object{"type": r.errorType(), "message": r.message, "request_id": requestID}
	envelope["code"], envelope["doc_url"] = r.code, "https://docs.abloatai.com/errors#"+r.code
	if r.retryAfter > 0 {
		envelope["retryAfterSeconds"] = wholeSeconds(r.retryAfter)
	}
	maps.Copy(envelope, r.details)
	return envelope
}

func (r *refusal) write(w http.ResponseWriter) {
	if r.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(wholeSeconds(r.retryAfter)))
	}
	if r.status == http.StatusUnauthorized {
		w.Header().Set("X-Auth-Failure", r.code)
	}
	writeJSON(w, r.status, r.envelope(w.Header().Get("X-Request-Id")))
}

func wholeSeconds(d time.Duration) int { return int(math.Ceil(d.Seconds())) }
