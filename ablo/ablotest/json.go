package ablotest

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"time"
)

// decode reads the JSON body into dst. No body is an empty object.
func (c *call) decode(dst any) *refusal {
	if len(bytes.TrimSpace(c.body)) == 0 {
		return nil
	}
	if err := json.Unmarshal(c.body, dst); err != nil {
		return refuseBody(err)
	}
	return nil
}

func refuseBody(err error) *refusal {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalid("invalid_body", mismatch.Field, "The body has an unexpected %s at %q.", mismatch.Value, mismatch.Field)
	}
	return refuse(http.StatusBadRequest, "invalid_json", "The body is not JSON: %v.", err)
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // fails only when the caller has gone
}

func isoTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
