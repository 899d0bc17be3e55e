package postwindtest

import (
	"encoding/json"
	"math"
	"net/http"
	"strconv"
	"time"
)

// refusal is an error answer. Guess: the shape of the envelope.
type refusal struct {
	Code    string       `json:"code"`
	Message string       `json:"message"`
	Errors  []fieldError `json:"errors,omitempty"`

	status     int
	retryAfter time.Duration
}

type fieldError struct {
	Field   string `json:"field"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

func refuse(status int, code, message string) *refusal {
	return &refusal{status: status, Code: code, Message: message}
}

func invalid(field, code, message string) *refusal {
	refused := refuse(http.StatusUnprocessableEntity, "validation_failed", "The request is not valid.")
	refused.Errors = []fieldError{{field, code, message}}
	return refused
}

func (e *refusal) write(w http.ResponseWriter) {
	if e.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(e.retryAfter.Seconds()))))
	}
	reply(w, e.status, e)
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	encoded, _ := json.Marshal(body) // the simulator's own types always encode
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encoded)
}
