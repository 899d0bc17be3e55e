package refusal

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/header"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Decode reads whatever came in place of a success.
func Decode(reply pipeline.Reply) *Error {
	var body struct {
		api.ErrorEnvelope
		Nested json.RawMessage `json:"error"`
	}
	// encoding/json keeps the other members when one has an unexpected type.
	_ = json.Unmarshal(reply.Body, &body)
	envelope := body.ErrorEnvelope
	pipeline.ReadNestedError(body.Nested, &envelope.Code, &envelope)
	e := &Error{
		Status: reply.Status, Header: reply.Header, Body: string(reply.Body),
		Type:               envelope.Type,
		Code:               pipeline.OneLine(cmp.Or(envelope.Code, reply.Header.Get("X-Auth-Failure"))),
		Message:            cmp.Or(envelope.Message, envelope.Reason),
		DocURL:             envelope.DocURL,
		RequestID:          cmp.Or(envelope.RequestID, reply.Header.Get(pipeline.RequestIDHeader)),
		EventID:            envelope.EventID,
		Param:              envelope.Param,
		Errors:             envelope.Errors,
		ReadAt:             envelope.ReadAt,
		Conflicts:          envelope.Conflicts,
		HeldBy:             envelope.HeldBy,
		HeldByClaim:        envelope.HeldByClaim,
		Claims:             envelope.Claims,
		PolicyReason:       envelope.PolicyReason,
		Reason:             envelope.Reason,
		RequiredCapability: envelope.RequiredCapability,
		MissingIDs:         envelope.MissingIDs,
	}
	if e.Code == "" && e.Message == "" {
		e.Message = reply.Summary()
	}
	wait, found := header.RetryAfter(reply.Header, time.Now())
	e.RetryAfter = wait
	if !found {
		const year = 365 * 24 * 60 * 60
		e.RetryAfter = time.Duration(min(max(float64(envelope.RetryAfterSeconds), 0), year) * float64(time.Second))
	}
	return e
}
